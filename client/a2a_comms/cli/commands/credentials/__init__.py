"""The commands that get, store and revoke keys and tokens."""
