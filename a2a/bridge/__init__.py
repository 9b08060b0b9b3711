"""The door for the standard A2A protocol. It only translates; the rules are in `contracts`."""
