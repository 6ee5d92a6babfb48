"""A job's events, passed on to the tools that people already watch their runs in."""
