"""Plugin contracts, hooks, registry and settings."""
