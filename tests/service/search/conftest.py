from tests.support.dashboard.fixtures import *  # noqa: F403
