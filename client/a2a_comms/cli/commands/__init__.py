"""The commands: each parses its arguments, calls the SDK, and shows the result."""
