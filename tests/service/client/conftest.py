from tests.support.client.fixtures import *  # noqa: F403
