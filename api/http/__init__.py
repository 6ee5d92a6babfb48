"""What all domains share: errors, limits, idempotency and the OpenAPI document."""
