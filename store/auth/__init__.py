"""API keys and what is recorded about them: sign-ins, usage, the audit log and repeated requests."""
