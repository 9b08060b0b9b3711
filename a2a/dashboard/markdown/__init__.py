"""Showing a peer's Markdown: as text only, with nothing hidden, and in linear time."""
