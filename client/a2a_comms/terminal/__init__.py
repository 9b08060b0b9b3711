"""Input and output for a terminal or a pipe, shared by the `a2a` and `a2a-server` commands."""
