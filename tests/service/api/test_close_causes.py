"""Why a contract ended, and whose clock says that it has."""

from datetime import timedelta
from importlib import import_module
from unittest.mock import patch
from uuid import UUID

import pytest
from django.utils import timezone

from access.credentials import keys, tokens
from contracts import agent_status, capacity, kill_switch, lifecycle, queries
from core.actors import Actor, Kind
from core.refusals import Refusal
from core.scopes import system_scope
from tests.support.bridge.caller import Caller, reply
from tests.support.peer import ok

MIGRATION = import_module("contracts.migrations.0002_close_cause")


def test_every_way_of_ending_has_its_cause_and_stored_contracts_get_the_same(
    instance, shell, new_agent, frozen, alpha, beta
):
    ended = {}

    def ends(cause, contract):
        ended[contract] = cause
        return contract

    # An agent's words decide nothing, even if they are the platform's own.
    ok(beta.act("reject", ends("party", alpha.propose(beta)), {"reason": "Max turns reached"}))
    ok(alpha.act("cancel", ends("party", alpha.propose(beta))))
    ok(beta.act("close", ends("party", alpha.agree(beta)), {"reason": kill_switch.CLOSE_REASON}))
    lifecycle.stop(shell, ends("person", alpha.agree(beta)), "Enough")
    ok(alpha.send(ends("turns", alpha.agree(beta, max_turns=1))))
    instance.make_overdue(ends("deadline", alpha.propose(beta)))
    instance.make_overdue(ends("deadline", alpha.agree(beta)))
    leaving = new_agent()
    ends("retired", alpha.agree(leaving))
    agent_status.retire(shell, leaving.name)
    crowded = new_agent(max_contracts=1)
    task = Caller(crowded, alpha).ask()
    ok(alpha.act("accept", ends("idle", task["contextId"])))
    reply(alpha, task)
    still_open = crowded.agree(alpha)
    assert alpha.contract(still_open)["close_cause"] is None
    ends("kill_switch", still_open)
    frozen()

    assert {each: alpha.contract(each)["close_cause"] for each in ended} == ended

    with instance.connect("superuser") as database, database.transaction(force_rollback=True):
        database.execute("UPDATE contracts_contract SET close_cause = NULL")
        database.execute(MIGRATION.CAUSES)
        rows = database.execute("SELECT id::text, close_cause FROM contracts_contract").fetchall()
    assert {row["id"]: row["close_cause"] for row in rows if row["id"] in ended} == ended


def test_only_the_kill_switchs_own_notice_is_delivered_under_it(
    instance, frozen, receiver, alpha, beta
):
    ok(beta.post("/agents/me/webhook", {"url": receiver.url, "events": ["contract.closed"]}))
    posing, stopped = alpha.agree(beta), alpha.agree(beta)
    ok(alpha.act("close", posing, {"reason": kill_switch.CLOSE_REASON}))
    frozen()

    notices = (
        "SELECT contract_id::text FROM webhooks_delivery WHERE agent_id = %s AND despite_freeze"
    )
    assert set(instance.column(notices, beta.id)) == {stopped, None}


def test_a_node_whose_clock_is_ahead_ends_no_contract_or_credential(shell, alpha, beta):
    contract = UUID(alpha.agree(beta, expires_in_hours=1))
    ok(alpha.post("/agents/me/tokens", {"expires_in_days": 1})), ok(alpha.rotate())
    actor = Actor(Kind.AGENT, alpha.name, UUID(alpha.id))

    with patch.object(timezone, "now", return_value=timezone.now() + timedelta(days=2)):
        found = queries.contract(actor, contract)
        assert (found.status, found.is_overdue) == ("active", False)
        with system_scope():
            assert capacity.use_of(found.proposer).busy == 1
        assert [key.status for key in keys.of_agent(shell, alpha.name)] == ["grace", "active"]
        assert [token.status for token in tokens.of_agent(shell, alpha.name)] == ["active"]


def test_a_node_whose_clock_is_behind_keeps_no_contract_open(instance, shell, alpha, beta):
    contract = alpha.agree(beta)
    instance.make_overdue(contract)

    behind = patch.object(timezone, "now", return_value=timezone.now() - timedelta(hours=1))
    with behind, pytest.raises(Refusal, match="already ended"):
        lifecycle.stop(shell, contract, "Too late")
