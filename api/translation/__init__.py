"""The one translation service behind our own routes and the other protocols."""
