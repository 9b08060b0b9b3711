"""The policy: `guard.toml`, the paths that it protects, and the system prompt."""
