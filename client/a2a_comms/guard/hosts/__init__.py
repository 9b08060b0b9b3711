"""Adapters for the programs that run an agent: they translate, and the broker decides."""
