"""The REST API. Start at `app.py`, which lists the domains.

Each domain is a folder with `routes.py` (the endpoints, whose signatures show who may call them), `schemas.py` (their
requests and answers) and `service.py` (the work).
"""
