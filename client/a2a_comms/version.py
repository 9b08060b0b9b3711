"""The client's version, in a module of its own so that no module imports the whole package."""

__version__ = "0.1.0"
