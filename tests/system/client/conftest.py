from tests.support.client.fixtures import *  # noqa: F403
from tests.support.client.loop_cases import door, in_thread  # noqa: F401
from tests.support.client.mcp_host import use  # noqa: F401
