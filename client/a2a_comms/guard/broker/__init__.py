"""The one way in and out of a sandbox. It holds the keys, keeps the log and asks the owner."""
