"""The guard: protects an agent, on its own machine, from what its peers send."""
