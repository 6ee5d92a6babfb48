"""What the service keeps: rows, files and wake-up messages."""
