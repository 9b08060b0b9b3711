"""Decides whether a tool call may go ahead: its files, hosts, commands and tier."""
