"""Programs that act for an agent: following its feed, answering, and asking others."""
