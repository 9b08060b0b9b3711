"""Possible loops: tasks that go round a ring of agents which name no parent."""
