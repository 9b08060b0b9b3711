"""Erasing a message's content, everywhere that the platform keeps it."""

from uuid import UUID, uuid4

import psycopg
from click.testing import CliRunner

from a2a.server.commands import messages
from access.operators import teams
from core.actors import Actor, Kind
from core.refusals import Code
from tests.support.api.redaction import outcome, redact
from tests.support.files import send_file, some_bytes
from tests.support.instance import unique
from tests.support.peer import code, ok


def test_a_tombstone_stays_and_all_parties_hear(instance, shell, alpha, beta, frozen):
    contract = alpha.agree(beta)
    sent, kept = (ok(alpha.send(contract, key=key)) for key in ("one", "two"))
    frozen()

    erased = redact(shell, sent, " A token\n")

    tombstone = {
        "content": {},
        "redacted_at": erased.redacted_at.isoformat(timespec="microseconds"),
        "redacted_by": shell.name,
        "redaction_reason": "A token",
    }
    feed = ok(beta.get("/events"))["data"]
    assert [each["message"] for each in feed if "message" in each] == [sent | tombstone, kept]
    assert beta.messages(contract)[0] == sent | tombstone | {"turns_remaining": 48}
    facts = {"message_id": sent["id"], "turn": 1}
    for party in (alpha, beta):
        last = ok(party.get("/events"))["data"][-1]
        assert last["event"] == "message.redacted"
        assert last["data"] == facts | {"redacted_by": shell.name}
    entry = instance.audit("contract_id", contract)[-1]
    assert (entry["action"], entry["details"]) == (
        "message.redacted",
        facts | {"reason": "A token"},
    )


def test_other_sends_still_notice_a_reused_idempotency_key(shell, alpha, beta):
    contract = alpha.agree(beta)
    ok(alpha.send(contract, key="kept"))

    redact(shell, ok(alpha.send(contract, key="erased")))

    assert code(alpha.send(contract, ["other"], key="kept")) == (422, "IDEMPOTENCY_MISMATCH")


def test_only_the_senders_operator_or_an_admin_redacts(shell, new_agent, new_operator, admin):
    def person(operator):
        return Actor(Kind.OPERATOR, operator.name, operator.id, is_admin=operator.is_admin)

    names = [teams.add(shell, unique("team")).name for _ in range(3)]
    sender, peer = (new_agent(team=name) for name in names[:2])
    owner, peers_owner, stranger = (person(new_operator(team=name)) for name in names)
    contract = sender.agree(peer)
    first, second = (ok(sender.send(contract)) for _ in range(2))

    assert outcome(stranger, first) == Code.NOT_FOUND
    assert outcome(peers_owner, first) == Code.FORBIDDEN
    assert outcome(Actor(Kind.AGENT, sender.name, UUID(sender.id), is_admin=True), first) == (
        Code.FORBIDDEN
    )
    assert outcome(owner, first | {"contract_id": sender.agree(peer)}) == Code.NOT_FOUND
    for unusable in (" ", "\0", "x" * 10_001):
        assert outcome(owner, first, unusable) == Code.VALIDATION_ERROR
    assert outcome(owner, first) == owner.name
    assert outcome(person(admin), second) == admin.name


def test_the_servers_role_can_change_a_message_in_no_other_way(instance, shell, alpha, beta):
    contract = alpha.agree(beta)
    erased, kept = (ok(alpha.send(contract)) for _ in range(2))
    redact(shell, erased)

    def changed(message, change, scope="system"):
        with instance.connect("server") as database, database.transaction(force_rollback=True):
            database.execute("SELECT a2a.enter(%s)", [scope])
            query = f"UPDATE contracts_message SET {change} WHERE id = %s"
            try:
                return database.execute(query, [message["id"]]).rowcount
            except (psycopg.errors.InsufficientPrivilege, psycopg.errors.CheckViolation):
                return 0

    erasure = "content = '{}', salt = '', redacted_at = now()"
    assert changed(kept, erasure)
    assert not changed(kept, erasure, f"agent:{alpha.id}")
    assert not changed(kept, f"{erasure}, hash = ''")
    assert not changed(kept, "content = '[1]'")
    assert not changed(kept, "content = '[1]', redacted_at = now()")
    assert not changed(erased, "redaction_reason = 'Another'")


def test_the_operators_command_redacts_by_the_messages_id(instance, alpha, beta):
    def run(id):
        return CliRunner().invoke(messages.message, ["redact", id, "--reason", "A token"])

    sent = ok(alpha.send(alpha.agree(beta)))

    assert "whole id" in run(sent["id"][:8]).stderr
    assert "no such message" in str(run(str(uuid4())).exception)
    assert "Turn 1 of contract" in run(f" {sent['id'].upper()} ").stdout
    assert beta.messages(sent["contract_id"])[0]["content"] == {}


def test_the_command_names_the_other_messages_that_have_one_of_its_files(alpha, beta, gamma):
    contract, onward, data = alpha.agree(beta), beta.agree(gamma), some_bytes()
    first = send_file(alpha, contract, data)
    passed_on, uploaded = (
        ok(beta.send(onward, files=first["files"])),
        send_file(gamma, onward, data),
    )
    empty, _ = (send_file(alpha, contract, b"") for _ in range(2))

    told = [
        CliRunner().invoke(messages.message, ["redact", each["id"], "--reason", "A token"]).stderr
        for each in (first, passed_on, uploaded, empty)
    ]

    assert all(f"{each['id']} in contract {onward}" in told[0] for each in (passed_on, uploaded))
    assert ["stays readable" in each for each in told] == [True, True, False, False]
