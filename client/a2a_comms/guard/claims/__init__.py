"""Checks what an agent says is so against the file, command, transcript or clock itself."""
