"""The guard's fixtures, for tests that run a real host."""

import pytest

from tests.interop.hosts.installed import claude_program, openclaw_command
from tests.support.guard.fixtures import guard, site  # noqa: F401
from tests.support.guard.hook_broker import managed  # noqa: F401
from tests.system.guard.conftest import sandbox, tools  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def _installed():
    """Finds the hosts before a test makes up a home, or they would be installed anew in that."""
    claude_program()
    openclaw_command()
