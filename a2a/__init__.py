"""The Django project: its settings, and the doors through which the services are reached."""
