"""Runs a program so that it sees only what it is given. The caller decides what that is."""
