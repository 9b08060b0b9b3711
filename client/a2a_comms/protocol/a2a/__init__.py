"""The objects of the standard A2A protocol, which the bridge and `a2a front` both translate."""
