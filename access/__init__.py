"""Who may do what: operators, teams, agents, keys, signatures, limits and the freeze flag."""
