"""The guard's fixtures, for tests that run a real host."""

from tests.support.guard.fixtures import guard, site  # noqa: F401
