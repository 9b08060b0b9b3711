"""Each agent's event feed, and delivery from it."""
