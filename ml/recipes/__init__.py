"""What a job should do: one Pydantic model for the file, the request and the checkpoint."""
