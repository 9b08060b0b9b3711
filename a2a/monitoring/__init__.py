"""What an operator sees of a running platform: its logs and its metrics."""
