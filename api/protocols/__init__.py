"""Other services' protocols, as thin adapters over the translation service."""
