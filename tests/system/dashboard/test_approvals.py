from functools import partial

from a2a.celery import app
from contracts import approvals
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.races import at_once


def ask(agent, **fields):
    return ok(agent.post("/approvals", {"action": "Deploy", **fields}))


def test_racing_decisions_give_one_result(instance, admin, own):
    person = Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True)
    asked = ask(own)["id"]

    def decide(approved):
        try:
            return approvals.decide(person, asked, approved=approved).status
        except Refusal as refusal:
            return refusal.code

    outcomes = at_once(*[partial(decide, number % 2 == 0) for number in range(16)])

    (winner,) = [each for each in outcomes if each != "ALREADY_RESPONDED"]
    assert instance.event_names(own) == [f"approval.{winner}"]
    assert ok(own.get(f"/approvals/{asked}"))["status"] == winner


def test_a_request_expires_on_sight_and_by_the_sweep(instance, member, own, beta):
    seen, swept = ask(own, expires_in_hours=1e-9)["id"], ask(beta, expires_in_hours=1e-9)["id"]

    assert member.submit(f"/approvals/{seen}", decision="approve").status_code == 409
    assert ok(own.get(f"/approvals/{seen}"))["status"] == "expired"
    app.send_task("a2a.tasks.sweep")

    eventually(
        lambda: instance.event_names(beta) == instance.event_names(own) == ["approval.expired"]
    )
    assert instance.events(beta)[0]["data"]["approval_id"] == swept
