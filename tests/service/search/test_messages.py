"""What a search inside messages finds."""

import re
from unittest.mock import patch
from urllib.parse import urlencode

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from oversight.search import blocks, messages, texts
from tests.support.files import upload
from tests.support.peer import code, ok
from tests.support.search import marked, say, search, turns

TEXTS = [
    "The Überweisung for invoice INV-2026-0017 is overdue.",
    "Two invoices are in the ledger, 2026 to 0017.",
    "ПЛАТЁЖ получен. Straße 5, Łódź 🎉",
    "请检查这张发票。삼성은 좋다 ใบแจ้งหนี้",
    "Cafe\u0301 and pass\u200bword, key sk-9f8e7d6c5b4a3210",
]


@pytest.fixture(scope="module")
def reader(new_agent):
    writer, reader = new_agent(), new_agent(requests_per_minute=1000)
    contract = writer.agree(reader)
    say(writer, contract, *TEXTS)
    body = b'{"content": {"customer": "Acme", "rows": [{"price": 1.10}], "text_file": "a\\u0000b"}}'
    ok(writer.request("POST", f"/contracts/{contract}/messages", body=body))
    ok(writer.send(contract, files=[upload(writer, b"zebra", "Quarterly report.pdf")]))
    return reader


@pytest.mark.parametrize(
    ("q", "expected", "highlights"),
    [
        ("invoice", [2, 1], ["invoices"]),
        ("OVERDUE uberweisung", [1], ["Überweisung", "overdue"]),
        ("overdue ledger", [], None),
        ("the", [2, 1], ["the"]),
        ("inv-2026-0017", [1], ["INV-2026-0017"]),
        ('"in the ledger"', [2], ["in the ledger"]),
        ("\u201cledger the\u201d", [], None),
        ("ledg", [], None),
        ("ledg*", [2], ["ledger"]),
        ("invoices*", [2], ["invoices"]),
        ("sk-9f8e7d*", [5], ["sk-9f8e7d6c5b4a3210"]),
        ("9f8e0*", [], None),
        ("платеж strasse lodz", [3], ["ПЛАТЁЖ", "Straße", "Łódź"]),
        ("🎉", [3], ["🎉"]),
        ("发票 삼성 แจ้ง", [4], ["发票", "삼성", "แจ้ง"]),
        ("票发", [], None),
        ("café password", [5], ["Cafe\u0301", "pass\u200bword"]),
        ("sk-9f8e7d6c5b4a3210", [5], ["sk-9f8e7d6c5b4a3210"]),
        ("acme price 1.10", [6], ["Acme", "price", "1.10"]),
        ("quarterly", [7], ["Quarterly"]),
        ("text", [6], ["text"]),
        ("zebra", [], None),
    ],
)
def test_a_message_is_found_by_its_words_which_are_marked(reader, q, expected, highlights):
    hits = search(reader, q)["data"]

    assert [hit["turn_number"] for hit in hits] == expected
    assert (marked(hits[0]) if hits else None) == highlights


@settings(max_examples=40)
@given(st.text(st.sampled_from("ab1 '\"\\%_*:&|!<->()é🎉发\0") | st.characters(codec="utf-8")))
@example("")
@example("x" * 1000)
@example("".join(map(chr, range(0x4E00, 0x4E00 + 1000))))
@example("\ufdfa" * 1000)
def test_any_text_gives_a_list(reader, q):
    assert isinstance(ok(reader.get(f"/search?{urlencode({'q': q})}"))["data"], list)


def test_data_reads_as_its_keys_and_values(reader):
    [hit] = search(reader, "acme")["data"]

    assert hit["excerpt"] == "customer: Acme, rows: price: 1.10, text_file: a\ufffdb"


def test_an_agent_finds_only_its_own_contracts(alpha, beta, gamma, outsider):
    ours, theirs = alpha.agree(beta, title="Ours"), gamma.agree(beta)
    [message], [hidden] = say(beta, ours, "a walrus"), say(beta, theirs, "a walrus")

    [hit] = search(alpha, "walrus")["data"]

    assert (hit["contract_id"], hit["message_id"], hit["excerpt"]) == (ours, message, "a walrus")
    assert (hit["contract_title"], hit["sender"]) == ("Ours", beta.name)
    assert turns(outsider, "walrus") == []
    assert turns(beta, "walrus") == [1, 1]
    assert turns(beta, "walrus", contract_id=theirs) == [1]
    assert code(alpha.get(f"/search?q=walrus&contract_id={theirs}")) == (404, "NOT_FOUND")
    assert code(alpha.get(f"/search?q=walrus&before={hidden}")) == (400, "VALIDATION_ERROR")


def test_pages_reach_every_match_once_through_blocks_of_every_size(alpha, beta):
    contract, found, before = alpha.agree(beta), [], ""
    with patch.multiple(blocks, SIZES=(2, 8, 32, 256, 2**12, 2**17), TOO_MANY=1):
        say(
            alpha,
            contract,
            *("otter" if turn in (1, 2, 20, 27, 29) else "no" for turn in range(1, 31)),
        )
        while before is not None:
            page = search(beta, "otter", per_page=2, before=before)
            found.append([hit["turn_number"] for hit in page["data"]])
            before = page["next_before"]

    assert found == [[29, 27], [20, 2], [1]]


def test_an_excerpt_shows_the_place_that_has_the_most_words(alpha, beta):
    filler = " ".join(f"w{number}" for number in range(300))
    say(alpha, alpha.agree(beta), f"heron {filler}\n\nthe heron and the stork {filler}")

    [hit] = search(beta, "stork heron")["data"]

    assert re.fullmatch(r"…w\d+ .* the heron and the stork w0 .* w\d+…", hit["excerpt"])
    assert len(hit["excerpt"]) < 230
    assert marked(hit) == ["heron", "stork"]


def test_long_text_is_searched_with_its_phrases(alpha, beta):
    contract, text = alpha.agree(beta), "lorem ipsum " * 10_000 + "dolor of the narwhal"
    file = upload(alpha, text.encode(), "message.txt")
    for _ in range(2):
        ok(alpha.send(contract, {"text_file": file["sha256"]}, files=[file]))

    hits = search(beta, '"ipsum dolor"')["data"]

    assert [marked(hit) for hit in hits] == [["ipsum dolor"]] * 2
    assert turns(beta, '"dolor ipsum"') == []
    with patch.object(messages, "_MAX_PAGE_BYTES", 100_000):
        first = search(beta, "narwhal")
        assert (len(first["data"]), turns(beta, "narwhal", before=first["next_before"])) == (1, [1])


def test_a_message_adds_only_so_many_words_to_the_index(alpha, beta):
    with patch.object(texts, "MAX_DISTINCT_WORDS", 2):
        say(alpha, alpha.agree(beta), "gnu gnu yak okapi")
        assert (turns(beta, "yak"), turns(beta, "okapi")) == ([1], [])


def test_contracts_are_listed_by_another_party(alpha, beta, gamma):
    with_beta, _ = alpha.propose(beta), alpha.propose(gamma)

    assert [c["id"] for c in ok(alpha.get(f"/contracts?party={beta.name}"))["data"]] == [with_beta]
    assert ok(gamma.get(f"/contracts?party={beta.name}"))["total"] == 0
    assert "nobody-at-all" in alpha.get("/contracts?party=nobody-at-all").json()["error"]
