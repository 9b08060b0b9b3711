import sys
from contextlib import ExitStack

import pytest

from tests.support.tools import path_with
from tests.system.client.conftest import a2a, background, connect, profile_file  # noqa: F401
from tests.system.guard.stand_ins import Site
from tests.system.guard.support import Guard, require_sandbox


@pytest.fixture(scope="session", autouse=True)
def tools():
    path = path_with("git", "curl", *(["bwrap"] if sys.platform == "linux" else []))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", path)
        yield


@pytest.fixture(scope="session")
def sandbox(tools):
    require_sandbox()


@pytest.fixture
def guard(tmp_path, monkeypatch):
    """A guard's folder, with a made-up home beside it. `write` gives it a policy."""
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with Guard(tmp_path / "agent") as made:
        monkeypatch.setenv("A2A_GUARD_POLICY", str(made.file))
        yield made


@pytest.fixture
def site():
    """Makes HTTP servers on loopback."""
    with ExitStack() as sites:
        yield lambda answer: sites.enter_context(Site(answer))
