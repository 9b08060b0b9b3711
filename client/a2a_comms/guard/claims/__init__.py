"""Checks an agent's claims against the files, commands, transcripts and times that they name."""
