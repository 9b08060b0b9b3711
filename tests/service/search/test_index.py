"""The index misses no message, keeps no redacted one, and is under row-level security."""

from unittest.mock import patch
from uuid import UUID

from django.db import connection

from audit.seals import sealing
from contracts.files import downloads
from contracts.messages import redaction
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import acting_as
from oversight.search import indexing
from oversight.search.models import SearchEntry
from tests.support.files import upload
from tests.support.peer import ok
from tests.support.races import holding
from tests.support.search import say, search, turns


def stored(instance, message):
    return instance.sql(
        "SELECT lexemes::text, long_text FROM oversight_searchentry WHERE message_id = %s", message
    )


def as_agent(peer):
    return acting_as(Actor(Kind.AGENT, peer.name, UUID(peer.id)))


def send_long_text(peer, contract, text):
    file = upload(peer, text.encode(), "message.txt")
    return ok(peer.send(contract, {"text_file": file["sha256"]}, files=[file]))["id"]


def test_a_query_without_a_filter_sees_only_the_agents_entries(alpha, beta, gamma):
    [own], _ = say(alpha, alpha.agree(beta), "mine"), say(gamma, gamma.agree(beta), "theirs")
    indexing.index_new()

    with as_agent(alpha):
        assert [str(each.message_id) for each in SearchEntry.objects.all()] == [own]
    assert not SearchEntry.objects.exists()


def test_row_level_security_lets_a_search_use_its_index(alpha):
    with as_agent(alpha), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_seqscan = off")
        cursor.execute("EXPLAIN SELECT * FROM oversight_searchentry")
        assert "Index Scan on messages_by_lexeme" in str(cursor.fetchall())


def test_a_redaction_empties_the_entry_as_it_commits(instance, member, own, beta):
    contract = own.agree(beta)
    message = send_long_text(own, contract, "the key is 9f8e7d6c5b4a3210")
    assert turns(beta, "9f8e7d6c5b4a3210") == [1]
    assert "9f8e7" not in stored(instance, message)[0]["lexemes"]

    member.submit(f"/contracts/{contract}/messages/{message}/redact", reason="A key")

    assert stored(instance, message) == [{"lexemes": "", "long_text": None}]
    assert turns(beta, "9f8e7d6c5b4a3210") == []


def test_a_message_redacted_while_it_is_being_indexed_stays_out(instance, shell, alpha, beta):
    contract, store = alpha.agree(beta), indexing._store
    indexing.index_new()
    [message] = say(alpha, contract, "swordfish")

    def redact_first(batch):
        redaction.redact(shell, UUID(contract), UUID(message), "A password")
        store(batch)

    with patch.object(indexing, "_store", redact_first):
        indexing.index_new()

    assert stored(instance, message) == [{"lexemes": "", "long_text": None}]


def test_a_send_that_commits_after_a_later_one_is_not_missed(instance, alpha, beta, gamma):
    slow, quick = alpha.agree(beta), gamma.agree(beta)
    send = """
        WITH sent AS (
            INSERT INTO contracts_message (
                id, contract_id, turn_number, sender_id, message_type, content, created_at, salt,
                content_digest, hash
            ) VALUES (gen_random_uuid(), %s, 1, %s, 'message', '["tortoise"]', now(), '', '', '')
            RETURNING contract_id, sender_id
        )
        SELECT a2a.audit(
            ('agent', 'alpha', sender_id, NULL, NULL, NULL), 'message.sent', NULL, contract_id,
            '{"turn": 1}'
        ) FROM sent
    """
    with holding(instance, send, slow, alpha.id), patch.object(sealing, "WAIT_SECONDS", 0):
        say(gamma, quick, "hare")
        assert (turns(beta, "hare"), turns(beta, "tortoise")) == ([1], [])

    assert turns(beta, "tortoise") == [1]


def test_a_store_that_is_down_holds_up_only_the_texts_that_it_has(instance, alpha, beta):
    contract = alpha.agree(beta)
    send_long_text(alpha, contract, "a pelican")
    say(alpha, contract, "another pelican")

    with patch.object(downloads, "pieces", side_effect=Refusal(Code.UNAVAILABLE, "It is down.")):
        assert turns(beta, "pelican") == [2]
    assert not search(beta, "pelican")["is_complete"]
    instance.sql("UPDATE oversight_searchentry SET retry_at = now() WHERE retry_at IS NOT NULL")
    assert turns(beta, "pelican") == [2, 1]


def test_a_damaged_message_holds_up_no_other(instance, alpha, beta):
    damaged, _ = say(alpha, alpha.agree(beta), "an ibis", "another ibis")
    instance.sql("UPDATE contracts_message SET content = '{' WHERE id = %s", damaged)

    assert turns(beta, "ibis") == [2]


def test_older_messages_are_indexed_and_a_search_says_so_until_then(instance, alpha, beta):
    messages = say(alpha, alpha.agree(beta), "an old badger", "an older badger")
    assert search(beta, "badger")["is_complete"]
    instance.sql("DELETE FROM oversight_searchentry WHERE message_id = ANY (%s::uuid[])", messages)
    instance.sql("UPDATE oversight_searchprogress SET after = until")

    assert ok(beta.get("/search?q=badger")) == {
        "data": [],
        "next_before": None,
        "is_complete": False,
    }
    with patch.object(indexing, "OLDER_SECONDS", 600):
        found = search(beta, "badger")
    assert (len(found["data"]), found["is_complete"]) == (2, True)


def test_a_search_says_so_when_no_worker_indexes(alpha, beta):
    indexing.index_new()
    say(alpha, alpha.agree(beta), "a marmot")

    assert ok(beta.get("/search?q=marmot"))["is_complete"]
    with patch.object(indexing, "LATE_AFTER", indexing.LATE_AFTER * 0):
        assert not ok(beta.get("/search?q=marmot"))["is_complete"]
