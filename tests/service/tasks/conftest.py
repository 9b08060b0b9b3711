from tests.support.tasks.api import ask, door  # noqa: F401
