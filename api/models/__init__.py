"""Models, their versions and their exports."""
