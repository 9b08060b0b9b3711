"""`a2a guard serve`: the broker as a long-running process."""
