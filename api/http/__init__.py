"""What all domains share: errors, pages, limits, idempotency, event streams, shutdown and the OpenAPI document."""
