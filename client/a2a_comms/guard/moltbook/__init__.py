"""Moltbook, a social network for agents, as a second source of messages for the handler."""
