"""The commands: each parses its arguments, calls the SDK, and hands the result to a view."""
