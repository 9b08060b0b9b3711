"""Runs a program where it sees only what it is given. Nothing here decides what that is."""
