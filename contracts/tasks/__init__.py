"""Tasks: requests that the platform follows until they end."""
