"""From the feed to a handler, and back to the platform."""
