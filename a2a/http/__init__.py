"""The one path from a request's bytes to a service, and from its reply back to bytes."""
