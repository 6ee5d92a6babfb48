"""Jobs: submitting and steering them, and reading their curves, events and outputs."""
