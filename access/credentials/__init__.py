"""What an agent proves itself with: signing keys and bearer tokens."""
