"""Who is asking and what they may do: keys on requests, browser sessions, and each key's limits."""
