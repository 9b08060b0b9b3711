"""Backups: one encrypted file with every row and the keys. docs/backups.md has the format."""
