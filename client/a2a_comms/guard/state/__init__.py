"""The guard's stored state. Any number of its processes share it through SQLite."""
