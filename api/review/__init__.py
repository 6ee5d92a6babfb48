"""Reviewing a translated document segment by segment."""
