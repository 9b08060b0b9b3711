"""Fixtures for the dashboard's tests in every layer."""

from contextlib import ExitStack

import pytest

from access.operators import sign_ins, teams
from tests.support.browser import Browser
from tests.support.instance import unique


@pytest.fixture
def signed_in(instance, shell):
    """Gives a browser that is signed in as an operator, by a link: a password is slow to check."""
    with ExitStack() as stack:

        def open_as(operator):
            browser = stack.enter_context(Browser(instance.url))
            browser.submit(f"/sign-in/link?token={sign_ins.issue_link(shell, operator.name).token}")
            return browser

        yield open_as


@pytest.fixture
def boss(signed_in, admin):
    return signed_in(admin)


@pytest.fixture
def team(shell):
    return teams.add(shell, unique("team")).name


@pytest.fixture
def operator(new_operator, team):
    return new_operator(team=team)


@pytest.fixture
def member(signed_in, operator):
    return signed_in(operator)


@pytest.fixture
def own(new_agent, team):
    """An agent of the member's team."""
    return new_agent("own", team=team)
