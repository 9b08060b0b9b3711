"""Each agent's event feed."""
