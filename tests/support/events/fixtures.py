"""Fixtures for the feed's and the webhooks' tests in every layer."""

import pytest

from tests.support.peer import ok


@pytest.fixture
def subscribe(instance):
    """Adds webhooks, and removes them so that no later test's freeze posts to a closed port."""
    added = []

    def add(agent, url, **fields):
        added.append(ok(agent.post("/agents/me/webhook", {"url": url, **fields})))
        return added[-1]

    yield add
    instance.sql(
        "DELETE FROM webhooks_webhook WHERE id = ANY (%s::uuid[])", [each["id"] for each in added]
    )
