"""Prepares text for the checks: its strings, its letters, and what it hides in encodings."""
