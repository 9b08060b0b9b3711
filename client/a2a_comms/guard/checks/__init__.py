"""Judges calls and texts. Nothing here acts on what it finds."""
