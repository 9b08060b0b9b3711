"""Who may do what: operators, teams, agents, credentials, rate limits and the write gate."""
