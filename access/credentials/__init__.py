"""How an agent proves who it is: signing keys and bearer tokens."""
