"""Puts an A2A server that the platform cannot reach on the platform, by only dialling out."""
