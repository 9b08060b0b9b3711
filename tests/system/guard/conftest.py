import sys

import pytest

from tests.support.guard.fixtures import *  # noqa: F403
from tests.support.guard.harness import require_sandbox
from tests.support.programs.tools import path_with


@pytest.fixture(scope="session", autouse=True)
def tools():
    path = path_with("git", "curl", *(["bwrap"] if sys.platform == "linux" else []))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", path)
        yield


@pytest.fixture(scope="session")
def sandbox(tools):
    require_sandbox()
