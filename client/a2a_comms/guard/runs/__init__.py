"""Runs one command in a sandbox, with the broker as its only way out."""
