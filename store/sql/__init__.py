"""What all queries share: connections, the schema, locks, leases and a cache."""
