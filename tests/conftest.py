"""The order of the layers, and the fixtures that service and system tests share.

Those fixtures stand on `instance`, which each of the two layers defines in its own conftest.py.
"""

import gc
import os
import signal
from pathlib import Path
from unittest.mock import patch

import pytest
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from a2a.server.commands.shell import actor as shell_actor
from access import agents
from access.credentials import keys
from access.operators import accounts
from contracts import kill_switch
from core.actors import Actor, Kind
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import Instance, unique
from tests.support.peer import Peer
from tests.support.receiver import Receiver

pytest.register_assert_rewrite("tests.support.client.loop_cases")
hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")

collect_ignore = ["interop"]  # `./run interop` names that folder

# A process runs the layers in this order, since the last two take turns in one data folder.
LAYERS = ["unit", "service", "system"]
FAST_LAYERS = LAYERS[:2]
# The other system tests follow these, so that no process is left alone with a long one at the end.
LONG_FILES = [
    "drill/test_drill.py",
    "system/dashboard/test_in_chromium.py",
    "system/server/test_up.py",
    "system/server/test_backups.py",
    "system/server/test_backup_files.py",
    "system/deploy/test_s3.py",
    "system/server/test_packages.py",
    "system/deploy/test_many_machines.py",
    "system/upgrade/test_from_release.py",
    "system/upgrade/test_migrating.py",
    "system/server/test_failover.py",
    "system/bridge/test_official_sdk.py",
    "system/dashboard/test_every_page.py",
    "system/api/test_openapi.py",
]


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="run only the unit and service tests")


def pytest_configure(config):
    # A run in the background of a shell would otherwise hand an ignored SIGINT down to its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Instance.takes_shortcuts = True
    config.option.loadscopereorder = False


def _layer_of(path):
    """The drill's tests count as system tests."""
    folder = path.relative_to(Path(__file__).parent).parts[0]
    return folder if folder in LAYERS else "system"


def pytest_ignore_collect(collection_path, config):
    if config.option.fast and _layer_of(collection_path) not in FAST_LAYERS:
        return True
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("django_db") or "transactional_db" in item.fixturenames:
            raise pytest.UsageError(
                f"{item.nodeid} would be rolled back or flushed. Use the `db` fixture instead."
            )
    if config.option.fast:  # a path that is named as an argument is never ignored
        items[:] = [item for item in items if _layer_of(item.path) in FAST_LAYERS]
    places = {Path(__file__).parent / name: place for place, name in enumerate(LONG_FILES)}
    items.sort(
        key=lambda item: (LAYERS.index(_layer_of(item.path)), places.get(item.path, len(places)))
    )


def pytest_collection_finish():
    gc.freeze()  # or each full collection of garbage would walk every module and test again


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = (
            "failed",
            f"Nothing may be skipped in CI: {report.longrepr}",
        )
    return report


@pytest.fixture
def db(instance):
    """Unlike pytest-django's own, this neither rolls a test back nor empties the tables after it.

    Services commit and use `on_commit`, and the audit trail cannot be truncated. Tests stay apart
    by each making agents of their own.
    """


@pytest.fixture(scope="package")
def shell(instance):
    """The actor of `a2a-server`, for set-up that is not itself under test."""
    return shell_actor()


@pytest.fixture(scope="package")
def new_agent(instance, shell):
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


@pytest.fixture(scope="package")
def new_operator(shell):
    # A hash names its own number of rounds, so the server checks this one quickly too.
    hashed = PBKDF2PasswordHasher().encode(PASSWORD, "a salt for the tests alone", iterations=1)

    def make(*, is_admin=False, team=None):
        with patch.object(accounts, "make_password", return_value=hashed):
            return accounts.add(shell, unique("op"), PASSWORD, is_admin=is_admin, team_name=team)

    return make


@pytest.fixture(scope="package")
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
