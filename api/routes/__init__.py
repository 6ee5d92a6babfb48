"""One module of routes and their documents per domain."""
