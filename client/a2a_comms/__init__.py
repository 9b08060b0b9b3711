"""The A2A Comms client."""
