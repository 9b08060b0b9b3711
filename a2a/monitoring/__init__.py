"""The logs and metrics of a running platform."""
