"""What a transcript says of tasks, and to whom."""

import json
from uuid import UUID

import pytest

from access.operators import teams
from audit import signing_keys
from contracts.messages import redaction, task_endings, transcripts
from core.actors import Actor, Kind
from tests.support import verifier
from tests.support.instance import unique
from tests.support.peer import ok
from tests.support.tasks.api import signed_only

AWKWARD = 'No "way" \\ caf\u00e9 \U0001f600\n\x1b\x7f\u2028'


def whole(data):
    assert verifier.is_whole(data, signing_keys.jwks()), data
    return json.loads(data)


def fetch(agent, contract):
    return whole(agent.get(f"/contracts/{contract}/transcript").content)


def test_each_way_to_end_is_signed_in_its_order(ask, alpha, beta, shell):
    contract = alpha.agree(beta)
    closed, redacted, late, cancelled, ended, answered = (ask(contract=contract) for _ in range(6))
    ok(answered.reply())
    ok(ended.do("end", state="rejected", reason=AWKWARD))
    ok(cancelled.do("cancel", reason="Not needed"))
    late.make_due("expires_at")
    assert len(fetch(beta, contract)["tasks"]) == 4  # No sweep has to come first.
    redaction.redact(shell, UUID(contract), UUID(redacted.id), "A token")
    ok(beta.act("close", contract, {"reason": "Done"}))

    file = fetch(alpha, contract)

    assert [(t["id"], t["first_turn"], t["state"], t["end_reason"]) for t in file["tasks"]] == [
        (answered.id, 6, "completed", None),
        (ended.id, 5, "rejected", AWKWARD),
        (cancelled.id, 4, "cancelled", "Not needed"),
        (late.id, 3, "failed", "The task was not finished by its deadline"),
        (redacted.id, 2, "failed", "Its request was redacted"),
        (closed.id, 1, "failed", "Done"),
    ]
    assert fetch(beta, contract)["tasks"] == file["tasks"]
    for signed, shown in zip(file["messages"], beta.messages(contract), strict=True):
        assert (signed["task_id"], signed["task_state"]) == (shown["task_id"], shown["task_state"])
        assert json.loads(signed["a2a"] or "null") == (
            None if shown["redacted_at"] else shown["a2a"]
        )


@signed_only
def test_a_third_party_and_the_invitee_of_a_held_request_learn_of_no_end(
    ask, new_agent, new_operator, shell, alpha, beta
):
    team = teams.add(shell, unique("team")).name
    third, member = new_agent(team=team), new_operator(team=team)
    contract = alpha.propose(beta, third)
    held, posted = ask(contract=contract), ask(contract=contract)
    ok(held.do("cancel", reason="For the caller alone"))
    ok(beta.act("accept", contract)), ok(third.act("accept", contract))
    ok(posted.do("end", state="failed", reason="For the two sides"))

    def seen(actor):
        file = whole(b"".join(transcripts.export(actor, UUID(contract))))
        return file["head"]["tasks_of"], [(t["id"], t["first_turn"]) for t in file["tasks"]]

    def as_agent(peer):
        return Actor(Kind.AGENT, peer.name, UUID(peer.id))

    both = [(held.id, None), (posted.id, 1)]
    assert seen(as_agent(alpha)) == ([alpha.id], both)
    assert seen(as_agent(beta)) == ([beta.id], both[1:])
    assert seen(as_agent(third)) == ([third.id], [])
    assert seen(Actor(Kind.OPERATOR, member.name, member.id)) == ([third.id], [])
    assert seen(shell) == ([alpha.id, beta.id, third.id], both)


@signed_only
def test_tasks_are_read_in_batches_and_one_that_ends_meanwhile_is_left_out(
    ask, alpha, beta, shell, monkeypatch
):
    monkeypatch.setattr(task_endings, "BATCH", 2)
    contract = alpha.agree(beta)
    first, *others = (ask(contract=contract) for _ in range(6))
    for task in others:
        ok(task.do("cancel"))
    pieces = transcripts.export(shell, UUID(contract))

    ok(first.do("cancel"))

    assert [each["id"] for each in whole(b"".join(pieces))["tasks"]] == [t.id for t in others]


@signed_only
@pytest.mark.parametrize("is_answered", [True, False])
def test_an_end_that_was_changed_in_the_database_is_not_signed(
    ask, instance, alpha, beta, is_answered
):
    changes = [
        "state = 'cancelled'",
        "state = 'working', unanswered = 0",
        "end_reason = 'They agreed to pay'",
        "updated_at = updated_at - interval '1 day'",
        "first_turn = 0",
        "caller_id = agent_id",
    ]
    for change in changes:
        task = ask()
        ok(task.reply() if is_answered else task.do("end", state="failed"))
        with instance.connect("superuser") as database:
            database.execute("SET session_replication_role = replica")
            database.execute(f"UPDATE contracts_task SET {change} WHERE id = %s", [task.id])

        refused = alpha.get(f"/contracts/{task.contract}/transcript")

        assert (refused.status_code, "in its tasks" in refused.text) == (409, True), change
