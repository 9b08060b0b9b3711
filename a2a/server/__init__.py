"""The a2a-server command, and the services that it runs."""
