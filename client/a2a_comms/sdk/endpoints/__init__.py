"""The methods of `Client` and `AsyncClient` that map onto the API, by subject."""
