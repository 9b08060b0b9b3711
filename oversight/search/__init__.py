"""Finding contracts by their titles and parties, and messages by their words."""
