"""What the guard remembers. Any number of its processes share it, through SQLite."""
