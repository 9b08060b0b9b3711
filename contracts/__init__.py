"""Contracts with their messages and tasks, and all that can end them."""
