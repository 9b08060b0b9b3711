"""`a2a front`: lets the owner's A2A server answer for an agent, with no public address."""
