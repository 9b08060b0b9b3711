"""Tests that need the real stores, and call the services or the ASGI application directly."""
