"""The checks on tool calls and texts. They return findings, and never act on them."""
