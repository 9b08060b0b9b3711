from tests.support.guard.fixtures import *  # noqa: F403
