"""A live instance, and each framework's programs, which start when a test first needs them."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.interop.frameworks import FRAMEWORKS, Conversation, Framework
from tests.support.bridge.tokens import make_token
from tests.support.client.commands import A2A, Background
from tests.support.client.fixtures import a2a, profile_file  # noqa: F401
from tests.support.manual.pages import guide_blocks
from tests.system.conftest import _database_allowed, django_db_setup, instance  # noqa: F401

# A variant of a server leaves an option out of the manual's recipe, and so has the default for it.
LEFT_OUT = {"whole": r", \w*stream\w*=True", "small": r".*express\.json.*"}


class Server(NamedTuple):
    url: str
    folder: Path
    agent: str  # the platform's agent that it answers for
    address: str  # that agent's A2A address, as `a2a front` prints it


@pytest.fixture(scope="package")
def frameworks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    with ThreadPoolExecutor() as threads:
        installed = threads.map(lambda name: Framework(name, folder), FRAMEWORKS)
        return dict(zip(FRAMEWORKS, installed, strict=True))


@pytest.fixture(scope="package")
def asker(new_agent):
    """The platform's agent that makes every call."""
    return new_agent("asker")


@pytest.fixture(scope="package")
def token(asker):
    return make_token(asker)["token"]


@pytest.fixture(scope="package")
def server(frameworks, new_agent, asker, tmp_path_factory):
    """Gives the manual's server for "FRAMEWORK" or "FRAMEWORK/VARIANT", behind `a2a front`."""

    @cache
    def start(name):
        name, _, variant = name.partition("/")
        framework = frameworks[name]
        recipe = framework.serving_recipe
        if variant:
            recipe, changes = re.subn(LEFT_OUT[variant], "", recipe)
            assert changes == 1
        url = running.enter_context(framework.serving(recipe))

        agent, folder = new_agent("clerk"), tmp_path_factory.mktemp("front")
        command = guide_blocks("frameworks.md", "sh")[0].replace(" --profile beta", "")
        command = command.replace("http://127.0.0.1:9999", url).replace("alpha", asker.name)
        environment = agent.environment | {"A2A_CONFIG_DIR": str(folder)}
        front = Background(folder, [*A2A, *shlex.split(command)[1:]], environment)
        address = running.enter_context(front).says(r"A2A clients reach it at (\S+)")[1]
        return Server(url, framework.folder, agent.name, address)

    with ExitStack() as running:
        yield start


@pytest.fixture(scope="package")
def converse(frameworks, token):
    """Opens a conversation from "FRAMEWORK" or "FRAMEWORK/WAY" with an A2A address."""

    @cache
    def process(name):
        return running.enter_context(frameworks[name].running("caller"))

    def start(caller, url):
        name, _, way = caller.partition("/")
        return Conversation(process(name), way, url, token if "/a2a/" in url else None)

    with ExitStack() as running:
        yield start
