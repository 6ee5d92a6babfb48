"""Who is asking and what they may do: keys, sessions, limits and the audit record."""
