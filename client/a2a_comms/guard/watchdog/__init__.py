"""Notices when a file that defines the agent or its guard is changed."""
