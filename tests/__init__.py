"""The tests, in layers. docs/internals/testing.md says what belongs in each."""
