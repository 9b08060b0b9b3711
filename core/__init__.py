"""What every other package stands on: actors, refusals, scopes, encryption and exact JSON."""
