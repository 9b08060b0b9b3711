"""What the owner allows: `guard.toml`, the places that it protects, and the rules for the model."""
