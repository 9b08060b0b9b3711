from tests.support.events.fixtures import *  # noqa: F403
