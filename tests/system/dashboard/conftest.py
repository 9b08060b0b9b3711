from tests.support.dashboard.fixtures import *  # noqa: F403
from tests.support.dashboard.screens import *  # noqa: F403
