"""What all other packages build on: actors, refusals, scopes, locks, encryption and JSON."""
