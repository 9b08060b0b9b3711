"""Backups: one encrypted file with every row and the keys."""
