"""Each agent's feed of events, and their delivery to webhooks."""
