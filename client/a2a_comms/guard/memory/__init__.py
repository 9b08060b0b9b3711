"""What agents remember. They propose typed entries, and only the guard writes."""
