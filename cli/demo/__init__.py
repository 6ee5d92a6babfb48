"""`tolmach demo`: from nothing to a served translator."""
