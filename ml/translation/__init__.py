"""Text in, text out: all that happens around a model so that it sees only normal prose. Start at `pipeline`."""
