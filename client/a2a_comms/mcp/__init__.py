"""The platform as tools for an assistant. It needs the `mcp` extra."""
