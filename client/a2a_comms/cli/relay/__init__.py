"""What `a2a listen` and `a2a receive` do with an event."""
