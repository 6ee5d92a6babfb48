"""Finds the devices of a machine, decides which queued job gets which, and shows the database to the kinds of job."""
