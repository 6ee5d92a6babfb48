"""The processes that claim work, run it and record what happens."""
