"""Signed transcripts, as docs/transcripts.md defines them."""
