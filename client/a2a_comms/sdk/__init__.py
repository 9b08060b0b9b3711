"""The SDK: the two clients, what they return and raise, and the files that they keep."""
