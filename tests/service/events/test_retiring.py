"""Retiring an agent, beside the work that is under way for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from a2a import tasks
from contracts import agent_status, approvals
from core.actors import Actor, Kind
from core.refusals import Refusal
from oversight import concerns
from tests.support.events.webhooks import with_own_connection
from tests.support.instance import eventually
from tests.support.peer import ok
from webhooks import subscriptions


def test_a_person_cannot_set_a_webhook_while_it_is_retired(instance, shell, receiver, beta):
    with ThreadPoolExecutor() as threads, instance.connect("superuser") as other:
        with other.transaction():
            other.execute("SELECT a2a.lock_agent(%s)", [beta.id])
            other.execute("UPDATE access_agent SET status = 'retired' WHERE id = %s", [beta.id])
            put = threads.submit(
                with_own_connection, subscriptions.put, shell, beta.name, {"url": receiver.url}
            )
            eventually(instance.waiting_for_locks)
        with pytest.raises(Refusal, match="retired"):
            put.result()


def test_its_approvals_no_longer_need_anybody(instance, shell, admin, alpha, beta):
    person = Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True)
    kept, ended = (ok(each.post("/approvals", {"action": "Pay"}))["id"] for each in (alpha, beta))

    agent_status.retire(shell, beta.name)

    assert {kept, ended} & {str(each.about) for each in concerns.stored(person)} == {kept}
    with pytest.raises(Refusal, match="expired"):
        approvals.decide(person, ended, approved=True)
    tasks.sweep()
    assert instance.event_names(beta) == ["approval.expired"]
