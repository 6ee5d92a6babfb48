"""What text says about its language: identification, letter case and truecasing tables."""
