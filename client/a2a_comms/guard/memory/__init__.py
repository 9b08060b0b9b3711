"""The agents' memory. They propose typed entries, and only the guard writes them."""
