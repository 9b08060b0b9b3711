"""One real instance serves most tests. This process loads Django against the same stores."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import django
import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.support import prepared
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import SETTINGS, Instance, unique
from tests.support.peer import Peer
from tests.support.receiver import Receiver

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")

SHARED = pytest.StashKey[Instance]()
# The other files follow these, so that no process is left alone with a long one at the end.
LONG_FILES = [
    "drill/test_drill.py",
    "system/dashboard/test_in_chromium.py",
    "system/server/test_up.py",
    "system/server/test_backups.py",
    "system/server/test_packages.py",
    "system/deploy/test_many_machines.py",
    "system/upgrade/test_from_release.py",
    "system/upgrade/test_migrating.py",
    "system/server/test_failover.py",
    "system/bridge/test_official_sdk.py",
    "system/dashboard/test_every_page.py",
    "system/api/test_openapi.py",
]


def pytest_configure(config):
    # The tests start hundreds of processes, and each would compile the project anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    Instance.takes_shortcuts = True
    config.option.loadscopereorder = False
    if not hasattr(config, "workerinput"):
        folder = os.environ[prepared.FOLDER] = tempfile.mkdtemp(prefix="a2a-test-")
        config.add_cleanup(lambda: shutil.rmtree(folder))
    shared = config.stash[SHARED] = Instance(Path(tempfile.mkdtemp(prefix="a2a-test-")), SETTINGS)
    config.add_cleanup(lambda: shutil.rmtree(shared.folder))
    shared.data.make_secrets()
    os.environ.clear()
    os.environ.update(shared.environment, DJANGO_SETTINGS_MODULE="a2a.settings")
    django.setup()


def pytest_collection_modifyitems(items):
    places = {f"tests/{name}": place for place, name in enumerate(LONG_FILES)}
    items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = (
            "failed",
            f"Nothing may be skipped in CI: {report.longrepr}",
        )
    return report


@pytest.fixture(scope="session")
def instance(pytestconfig):
    with pytestconfig.stash[SHARED] as running:
        running.wait_for_first_sweep()
        yield running


@pytest.fixture(scope="session")
def shell(instance):
    """The actor of `a2a-server`, for set-up that is not itself under test."""
    from a2a.server.commands import shell

    return shell.actor()


@pytest.fixture(scope="session")
def new_agent(instance, shell):
    from access import agents
    from access.credentials import keys

    def make(stem="agent", team=None, **limits):
        name = unique(stem)
        fields = {"name": name, "display_name": name.title(), "owner": "tests"}
        agent = agents.register(shell, fields, team_name=team)
        if limits:
            agents.set_limits(shell, name, limits)
        key = keys.issue(shell, name)
        return Peer(instance.url, agent.id, name, key.key_id, key.signing_secret)

    return make


@pytest.fixture
def alpha(new_agent):
    return new_agent("alpha")


@pytest.fixture
def beta(new_agent):
    return new_agent("beta")


@pytest.fixture
def gamma(new_agent):
    return new_agent("gamma")


@pytest.fixture
def outsider(new_agent):
    return new_agent("outsider")


@pytest.fixture(scope="session")
def new_operator(shell):
    from access.operators import accounts

    # A hash names its own number of rounds, so the server checks this one quickly too.
    hashed = PBKDF2PasswordHasher().encode(PASSWORD, "a salt for the tests alone", iterations=1)

    def make(*, is_admin=False, team=None):
        with patch.object(accounts, "make_password", return_value=hashed):
            return accounts.add(shell, unique("op"), PASSWORD, is_admin=is_admin, team_name=team)

    return make


@pytest.fixture(scope="session")
def admin(new_operator):
    return new_operator(is_admin=True)


@pytest.fixture
def browser(instance):
    with Browser(instance.url) as opened:
        yield opened


@pytest.fixture
def receiver(instance):
    """Its webhooks go with it, so that no later test's freeze posts to a closed port."""
    with Receiver() as running:
        yield running
        instance.sql("DELETE FROM webhooks_webhook WHERE url LIKE %s", f"%:{running.port}/%")


@pytest.fixture
def frozen(shell, admin):
    """A function that turns the kill switch on. It is off again after the test."""
    from contracts import kill_switch
    from core.actors import Actor, Kind

    def freeze():
        kill_switch.turn_on(shell, "a test")
        kill_switch.close_contracts(shell)

    yield freeze
    kill_switch.turn_off(Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True))


@pytest.fixture(scope="session")
def conformance_data():
    folder = os.environ.get("CONFORMANCE_DATA")
    if not folder:
        pytest.skip(
            "CONFORMANCE_DATA does not name the public test data; see docs/internals/testing.md"
        )
    return Path(folder)
