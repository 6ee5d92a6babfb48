"""Finds the devices of a machine, and decides which queued job gets which."""
