"""Trouble that an agent has had, which stays a concern for a day: refusals and limits."""
