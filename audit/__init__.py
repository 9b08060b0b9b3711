"""The append-only trail of actions and refusals."""
