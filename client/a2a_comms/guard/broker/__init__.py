"""The broker: a sandbox's only way in or out. It holds the keys, logs and asks the owner."""
