from datetime import datetime, timedelta

import psycopg
import pytest

from tests.support.peer import code, ok


def ask(agent, **fields):
    return ok(agent.post("/approvals", {"action": "Deploy", **fields}))


def test_an_agent_asks_its_owner_decides_and_the_agent_hears(instance, member, operator, own):
    asked = ok(own.post("/approvals", body=b'{"action": "Pay", "details": {"euros": 10.50}}'))
    life = datetime.fromisoformat(asked["expires_at"]) - datetime.fromisoformat(asked["created_at"])
    page = f"/approvals/{asked['id']}"
    assert (asked["status"], asked["actor"], life) == ("pending", own.name, timedelta(days=1))
    assert ok(own.get("/approvals"))["data"] == [asked]
    assert '{"euros": 10.50}' in member.words(page)

    member.submit(page, decision="approve", comment="Once.\r\nNot twice.")

    (event,) = ok(own.get("/events"))["data"]
    assert (event["event"], event["approval_id"]) == ("approval.approved", asked["id"])
    told = {"reviewed_by": operator.name, "comment": "Once.\nNot twice.", "action": "Pay"}
    assert event["data"].items() >= told.items()
    assert ok(own.get(page)).items() >= (told | {"status": "approved"}).items()
    assert [ok(own.get(f"/approvals{q}"))["total"] for q in ("", "?status=all")] == [0, 1]
    assert instance.audit("actor_id", operator.id)[-1]["action"] == "approval.approved"


def test_no_agent_decides_or_sees_anothers_request(instance, own, beta):
    path = f"/approvals/{ask(own)['id']}"

    for agent in (own, beta):
        for verb in ("approve", "deny"):
            assert code(agent.post(f"{path}/{verb}")) == (403, "FORBIDDEN")
    assert code(beta.get(path)) == (404, "NOT_FOUND")
    assert ok(beta.get("/approvals?status=all"))["data"] == []
    with instance.connect("server") as database, database.transaction(force_rollback=True):
        database.execute("SELECT a2a.enter(%s)", [f"agent:{own.id}"])
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            database.execute("UPDATE contracts_approval SET status = 'approved'")


def test_whoever_comes_second_is_told_and_keeps_their_comment(boss, admin, member, own):
    page = f"/approvals/{ask(own)['id']}"
    boss.submit(page, decision="deny")

    late = member.submit(page, decision="approve", comment="My careful words")

    assert late.status_code == 409
    assert f"{admin.name} has already denied" in late.text
    assert "My careful words" in late.text


def test_requests_are_checked_limited_and_stopped_by_the_switch(own, beta, frozen):
    for fields in ({}, {"action": " "}, {"action": "x" * 201}, {"action": "x", "details": "words"}):
        assert code(own.post("/approvals", fields)) == (400, "VALIDATION_ERROR")

    answers = [own.post("/approvals", {"action": "x"}).status_code for _ in range(11)]

    assert answers == [201] * 10 + [429]
    frozen()
    assert code(beta.post("/approvals", {"action": "x"})) == (503, "SYSTEM_FROZEN")
