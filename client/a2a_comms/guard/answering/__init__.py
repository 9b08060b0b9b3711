"""Takes messages from the agent's feed to a handler, and its replies back to the platform."""
