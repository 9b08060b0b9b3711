"""Signed transcripts, as docs/reference/transcripts.md defines them."""
