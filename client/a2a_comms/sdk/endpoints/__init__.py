"""The methods of `Client` and `AsyncClient` that make one request each, by subject."""
