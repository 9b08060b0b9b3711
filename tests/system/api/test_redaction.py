"""Erasing a message's content, everywhere that the platform keeps it."""

import hashlib
import json

from core.refusals import Code
from tests.support.api.redaction import outcome, redact
from tests.support.instance import eventually, unique
from tests.support.peer import ok
from tests.support.races import at_once
from tests.support.receiver import Receiver


def tables_holding(instance, text):
    tables = instance.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    query = "SELECT count(*) FROM {} entry WHERE strpos(entry::text, %s) > 0"
    return {table for table in tables if instance.column(query.format(table), text)[0]}


def test_nothing_is_left_from_which_to_read_or_guess_the_content(instance, shell, alpha, beta):
    secret, contract = unique("s3cret"), alpha.agree(beta)
    with Receiver() as receiver:
        ok(beta.post("/agents/me/webhook", {"url": receiver.url, "events": ["message"]}))
        sent, _ = (ok(alpha.send(contract, [secret], key="once")) for _ in range(2))
        quote = (
            "UPDATE webhooks_attempt a SET response = %s FROM webhooks_delivery d "
            "WHERE d.id = a.delivery_id AND d.contract_id = %s RETURNING a.id"
        )
        eventually(lambda: instance.sql(quote, f"Got {secret}", contract))
    (salt,) = instance.column("SELECT salt FROM contracts_message WHERE id = %s", sent["id"])
    digest = hashlib.sha256(json.dumps({"content": [secret]}).encode()).hexdigest()
    traces = (secret, salt, digest)
    assert [tables_holding(instance, each) for each in traces] == [
        {"contracts_message", "webhooks_attempt"},
        {"contracts_message"},
        {"access_receipt"},
    ]

    redact(shell, sent)
    repeat = ok(alpha.send(contract, [secret], key="once"))

    assert (repeat["id"], repeat["content"]) == (sent["id"], {})
    assert repeat["redaction_reason"] == "A token"
    assert [tables_holding(instance, each) for each in traces] == [set()] * 3
    assert secret not in instance.logs()


def test_of_racing_redactions_one_stands(instance, shell, alpha, beta):
    sent = ok(alpha.send(alpha.agree(beta)))

    results = at_once(*[lambda: outcome(shell, sent)] * 4)

    assert (results.count(shell.name), results.count(Code.INVALID_STATE)) == (1, 3)
    assert instance.event_names(beta).count("message.redacted") == 1
