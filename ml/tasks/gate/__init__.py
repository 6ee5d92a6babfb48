"""The gate, which lets a new version be served only if it proves better."""
