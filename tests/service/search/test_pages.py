"""Finding contracts and messages in the dashboard."""

import html
import re
from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from urllib.parse import urlencode

import pytest

from core.actors import Actor, Kind
from oversight.search import contracts, indexing
from tests.support.peer import ok
from tests.support.search import say


def found(browser, path="/contracts", **parameters):
    page = browser.get(f"{path}?{urlencode(parameters, doseq=True)}")
    assert page.status_code == 200, page.text
    return re.findall(r'class="title whole" href="/contracts/([\w-]{36})', page.text)


def test_an_empty_list_says_whether_a_search_emptied_it(member):
    assert "No contracts yet" in member.words("/contracts")
    assert "No contract matches" in member.words("/contracts?status=open")


def test_every_word_must_match_a_title_or_a_party(member, own, new_agent, gamma):
    ledger = new_agent("ledger")
    invoice = own.agree(ledger, title="Invoice check, 100% of March")
    transfer = gamma.propose(own, title="Überweisung für Łódź")
    ok(own.act("close", invoice))

    for q in ("invoice check ledger", "ledg", "CHECK  invoice", "100%", invoice[:8], invoice):
        assert found(member, q=q, status="Closed") == [invoice], q
    for q in ("überweisung", "UBERWEISUNG lodz", "U\u0308berweisung", f"weisung {gamma.name}"):
        assert found(member, q=q) == [transfer], q
    for q in ("invoice gamma", '"check invoice"', "%", "_", "🎉", "'; --\0", "x" * 1000):
        assert found(member, q=q) == [], q


def test_contracts_are_narrowed_by_parties_state_cause_and_days(instance, member, own, beta, gamma):
    three, used_up = own.propose(beta, gamma), own.agree(beta, max_turns=1)
    ok(own.send(used_up))
    instance.sql(
        "UPDATE contracts_contract SET created_at = '2020-03-01 23:00Z',"
        " updated_at = '2020-03-03 00:00:01Z' WHERE id = %s",
        used_up,
    )

    assert found(member, agent=beta.name) == found(member, agent=beta.name[2:]) == [three, used_up]
    assert found(member, agent=[beta.name, gamma.name]) == [three]
    assert found(member, agent=f"{gamma.name.upper()}, {own.name}") == [three]
    assert found(member, status="open") == found(member, since="2020-03-04") == [three]
    assert found(member, cause="turns") == found(member, until="2020-03-01") == [used_up]
    assert found(member, since="2020-03-02", until="2020-03-02") == [used_up]
    assert found(member, cause="person") == found(member, until="2020-02-29") == []


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("/contracts?since=March", "must be a day"),
        ("/contracts?since=2026-03-02&until=2026-03-01", "first day is after the last"),
        ("/contracts?cause=boredom", "must be one of"),
        ("/contracts?agent=nobody-at-all", "nobody-at-all"),
        ("/search?q=a&contract=7x", "must be an id"),
    ],
)
def test_a_faulty_filter_is_explained(member, address, words):
    page = member.get(address)

    assert page.status_code in (400, 404)
    assert words in page.text


@pytest.mark.parametrize("few", [0, 500])
def test_the_latest_activity_comes_first_across_pages(instance, operator, own, beta, outsider, few):
    first = own.agree(beta)
    others = [beta.propose(own) for _ in range(3)]
    outsider.propose(beta)
    instance.sql(
        "UPDATE contracts_contract SET updated_at = %s WHERE id = %s",
        datetime.now(UTC) - timedelta(hours=1),
        others[2],
    )
    ok(own.send(first))

    actor = Actor(Kind.OPERATOR, operator.name, operator.id)
    with patch.object(contracts, "_FEW", few):
        one = contracts.search(actor, contracts.Filter(), limit=2)
        two = contracts.search(actor, contracts.Filter(), one.older, limit=2)

    assert [str(each.id) for each in one.rows + two.rows] == [
        first,
        others[1],
        others[0],
        others[2],
    ]
    assert two.older is None


def test_a_contract_leads_back_to_the_search_of_its_reader_alone(member, boss, own, beta):
    contract = own.propose(beta)
    member.get("/contracts?q=job&status=open")
    boss.cookies["a2a_last_search"] = member.cookies["a2a_last_search"]

    back = 'href="/contracts?q=job&amp;status=open"'
    assert back in member.get(f"/contracts/{contract}").text
    assert back not in boss.get(f"/contracts/{contract}").text


def test_a_person_finds_the_messages_that_they_may_read(
    instance, member, operator, boss, own, beta, gamma
):
    ours, theirs = own.agree(beta), gamma.agree(beta)
    say(beta, ours, "hello", f"<b>{own.id[:8]}</b>\u202e")
    say(beta, theirs, own.id[:8])
    indexing.index_new()
    q = own.id[:8]

    page = member.get(f"/search?q={q}").text

    assert f'href="/contracts/{ours}?turn=2#turn-2"' in page
    assert f'&lt;b&gt;<mark>{q}</mark>&lt;/b&gt;<span class="unseen">U+202E</span>' in page
    assert found(member, "/search", q=q) == [ours]
    assert found(boss, "/search", q=q) == [theirs, ours]
    assert found(boss, "/search", q=q, agent=gamma.name) == [theirs]
    assert found(boss, "/search", q=q, contract=ours) == [ours]
    assert found(member, "/search", q=q, agent=gamma.name) == []
    reads = "SELECT contract_id::text, details FROM audit_entry WHERE action = 'contract.read' AND actor_id = %s"
    assert instance.sql(reads, operator.id) == [{"contract_id": ours, "details": {"via": "search"}}]


def test_a_match_far_into_a_message_also_links_to_the_whole_message(member, own, beta):
    contract = own.agree(beta)
    _, far = say(own, contract, "A-17 first", "word " * 1000 + "A-17")
    indexing.index_new()

    links = re.findall(r'href="([^"]+)">Show it', member.get("/search?q=a-17").text)

    assert links == [f"/contracts/{contract}/messages/{far}#:~:text=A%2D17"]


def test_an_empty_search_offers_to_find_longer_words(member, own, beta):
    contract = own.agree(beta)
    say(own, contract, "the ledger")
    indexing.index_new()

    wider = re.search(r'href="([^"]+)">Also find longer', member.get("/search?q=ledg").text)[1]

    assert "<mark>ledger</mark>" in member.get(f"/search{html.unescape(wider)}").text
