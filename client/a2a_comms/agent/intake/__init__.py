"""How the loop learns of work: from the feed, the list of tasks, and invitations."""
