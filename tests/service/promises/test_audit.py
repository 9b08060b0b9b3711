"""Every action and every refusal of a known agent is on record, and the record cannot change."""

import psycopg
import pytest
from django.conf import settings
from django.db import OperationalError, connection, transaction

from a2a import tasks
from audit.actions import Action
from audit.seals import sealing
from core.schema import rules
from webhooks.feed import EventName


@pytest.mark.parametrize(
    ("options", "action", "kind", "refusal"),
    [
        ({}, "message.sent", "agent", None),
        ({"body": b"{"}, "request.refused", "agent", "INVALID_BODY"),
        ({"secret": "guess"}, "request.refused", "stranger", "INVALID_SIGNATURE"),
        ({"timestamp": 1}, "request.refused", "stranger", "TIMESTAMP_EXPIRED"),
    ],
)
def test_an_entry_says_who_did_what_when_and_from_where(
    instance, alpha, beta, options, action, kind, refusal
):
    contract = alpha.agree(beta)
    (before,) = instance.column("SELECT clock_timestamp()")

    response = alpha.act("messages", contract, {"content": [1]}, **options)

    (entry,) = instance.audit("request_id", response.headers["X-Request-Id"])
    assert (entry["action"], entry["actor_kind"], entry["details"].get("code")) == (
        action,
        kind,
        refusal,
    )
    assert [str(entry[name]) for name in ("agent_id", "key_id", "contract_id", "address")] == [
        alpha.id,
        alpha.key_id,
        contract,
        alpha.address,
    ]
    assert entry["at"] > before


def test_an_agents_wrong_path_or_method_is_on_record_too(instance, alpha):
    alpha.get("/projects"), alpha.request("PUT", "/me")

    refusals = [entry["details"]["code"] for entry in instance.audit("actor_id", alpha.id)]
    assert refusals == ["NOT_FOUND", "METHOD_NOT_ALLOWED"]


def test_a_flood_is_counted_and_hides_no_other_refusal(instance, alpha):
    flood = 3 * settings.A2A_REFUSALS_STORED_PER_MINUTE
    for _ in range(flood):
        alpha.get("/me", secret="guess")
    alpha.get("/contracts/none")

    instance.sql(
        "UPDATE audit_tally SET minute = minute - interval '1 day' WHERE agent_id = %s", alpha.id
    )
    tasks.sweep()
    tasks.sweep()

    entries = [(e["action"], e["details"]) for e in instance.audit("agent_id", alpha.id)]
    stored = [details["code"] for action, details in entries if action == "request.refused"]
    counted = sum(details["count"] for action, details in entries if action == "refusals.counted")
    assert "NOT_FOUND" in stored
    assert counted > 0
    assert stored.count("INVALID_SIGNATURE") + counted == flood


@pytest.mark.parametrize("role", ["server", "owner", "superuser"])
@pytest.mark.parametrize(
    "change",
    [
        "UPDATE audit_entry SET action = 'x'",
        "DELETE FROM audit_entry",
        "TRUNCATE audit_entry",
        "UPDATE audit_seal SET kid = 'x'",
        "DELETE FROM audit_seal",
    ],
)
def test_the_trail_is_append_only(instance, role, change):
    refused_by = "permission denied" if role == "server" else "append-only"

    with instance.connect(role) as database, database.transaction(force_rollback=True):
        database.execute("SELECT a2a.enter('system')")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=refused_by):
            database.execute(change)


def test_the_names_that_sql_writes_are_in_the_enums(instance):
    names = set(instance.column("SELECT name FROM a2a.transitions"))

    assert names | {"message.sent"} <= set(Action)
    assert names | {"message"} <= set(EventName)


def test_sealing_waits_for_a_migration_before_it_reads_the_last_id(instance):
    with instance.connect("superuser") as migration, migration.transaction(force_rollback=True):
        migration.execute(f"DROP VIEW {rules.release_view()}")
        with transaction.atomic():
            connection.cursor().execute("SET LOCAL lock_timeout = '50ms'")
            with pytest.raises(OperationalError, match="lock timeout"):
                sealing.clock_and_last_id()
            transaction.set_rollback(True)
