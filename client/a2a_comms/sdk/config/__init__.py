"""The client's settings, and the private files that hold its profiles and state."""
