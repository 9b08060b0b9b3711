"""The signed REST API."""
