import json
import re

import pytest

from tests.support import verifier
from tests.support.peer import code, ok


@pytest.fixture
def contract(alpha, beta):
    return alpha.agree(beta)


def test_a_message_reaches_the_peer_whole(instance, alpha, beta, contract):
    response = alpha.send(contract, {"text": "hi"}, message_type="request")
    message = response.json()

    assert response.status_code == 201
    assert (message["turn_number"], message["turns_remaining"]) == (1, 49)
    assert (message["sender_id"], message["sender"]["name"]) == (alpha.id, alpha.name)
    assert beta.messages(contract) == [message]
    assert ok(beta.get(f"/contracts/{contract}/messages/{message['id']}")) == message
    assert instance.events(beta)[-1]["data"] == {
        "message_id": message["id"],
        "sender": alpha.name,
        "message_type": "request",
        "turn": 1,
        "turns_remaining": 49,
        "max_turns": 50,
    }
    assert "message" not in instance.event_names(alpha)


def test_the_last_turns_warn_and_the_very_last_closes(instance, alpha, beta):
    contract = alpha.agree(beta, max_turns=5)

    answers = [alpha.send(contract) for _ in range(5)]

    warned = [re.findall(r"\d+", a.headers.get("X-Turns-Warning", "")) for a in answers]
    assert warned == [[], ["3"], ["2"], ["1"], ["0"]]
    assert [a.headers.get("X-Contract-Status") for a in answers] == [None] * 4 + ["exhausted"]
    assert code(beta.send(contract)) == (409, "INVALID_STATE")
    assert beta.contract(contract)["close_reason"] == "Max turns reached"
    assert {m["turns_remaining"] for m in beta.messages(contract)} == {0}
    assert instance.event_names(beta)[-2:] == ["message", "contract.closed"]
    assert instance.event_names(alpha)[-1] == "contract.closed"


@pytest.mark.parametrize(
    "content",
    [
        '{"z":1,"a":{"y":2,"b":3}}',
        '{"n":[1.10,1e-05,1E+2,-0,-0.0,0.1000000000000000055511151231257827,1e16]}',
        '{"big":9007199254740993,"huge":' + "7" * 5000 + "}",
        '{"text":"a\\u0000b \\"q\\" \\\\ é 😀 \u2028 %s %(x)s $1 \'; --"}',
        '[{"":null},0]',
        "[" * 63 + "1" + "]" * 63,
    ],
    ids=["order", "decimals", "integers", "text", "array", "deep"],
)
@pytest.mark.parametrize("with_schema", [False, True])
def test_content_comes_back_exactly_as_signed(alpha, beta, content, with_schema):
    contract = alpha.agree(
        beta, message_schema={"type": ["object", "array"]} if with_schema else None
    )

    sent = alpha.act("messages", contract, body=f'{{"content": {content}}}'.encode())

    assert sent.status_code == 201
    assert f'"content":{content},' in sent.text
    assert f'"content":{content},' in beta.get(f"/contracts/{contract}/messages").text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b'{"content":\n {"a": }}', "line 2, column 8"),
        (b'{"content": {"a": 1, "\\u0061": 2}}', "repeated key 'a' at line 1, column 22"),
        (b'{"content": {"a": "\\ud800"}}', "lone surrogate at line 1, column 19"),
        (b'{"content": {"a": NaN}}', "NaN"),
        (b'{"content": {"a": -Infinity}}', "-Infinity"),
        (b'{"content": {"a": 1e999}}', "'1e999', which is out of range"),
        (b'{"content": {"a": 1e-99999999999999999999999}}', "out of range"),
        (b'{"content": {"a": "\xff"}}', "not UTF-8: byte 20"),
        (b'{"content": ' + b"[" * 64 + b"]" * 64 + b"}", "deeper than 64 levels"),
        (b"[" * 50_000, "deeper than 64 levels"),
        (b'{"content": "\\ud83d' + b'\\"' * 20_000, "Unterminated string"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json_is_refused_with_its_cause_and_place(alpha, contract, body, cause):
    response = alpha.act("messages", contract, body=body)

    assert code(response) == (400, "INVALID_BODY")
    assert cause in response.json()["error"]


def test_a_byte_order_mark_and_crlf_are_accepted(alpha, contract):
    body = '\ufeff{\r\n"content": {"face": "\\ud83d\\ude00"}\r\n}\r\n'.encode()

    assert ok(alpha.act("messages", contract, body=body))["content"] == {"face": "😀"}


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        *((bad, "VALIDATION_ERROR") for bad in ({}, [], "text")),
        *(({"content": bad}, "VALIDATION_ERROR") for bad in (None, "text", 1, 1.5, True)),
        *(
            ({"content": empty}, "EMPTY_MESSAGE")
            for empty in ({}, [], [None, " "], {"from": "a", "type": "b", "text": " \n", "x": None})
        ),
        *(({"content": [1], "message_type": bad}, "VALIDATION_ERROR") for bad in ("shout", 1, [])),
        *(({"content": [1], "reply_to": bad}, "VALIDATION_ERROR") for bad in ("first", 1, {})),
    ],
    ids=str,
)
def test_a_refused_message_uses_no_turn(alpha, contract, fields, refusal):
    assert code(alpha.act("messages", contract, fields)) == (400, refusal)
    assert alpha.contract(contract)["current_turns"] == 0


@pytest.mark.parametrize("value", [0, False, {}, []])
def test_falsy_values_count_as_content(alpha, contract, value):
    assert ok(alpha.send(contract, {"v": value}, message_type=""))["message_type"] == "message"


def test_a_wrong_state_outranks_a_broken_body(alpha, beta):
    assert code(alpha.act("messages", alpha.propose(beta), body=b"{")) == (409, "INVALID_STATE")


def test_a_reply_names_an_earlier_message_of_the_same_contract(alpha, beta, contract):
    question = ok(alpha.send(contract))["id"]
    elsewhere = ok(alpha.send(alpha.agree(beta)))["id"]

    assert ok(beta.send(contract, reply_to=question.upper()))["reply_to"] == question
    assert code(beta.send(contract, reply_to=elsewhere)) == (400, "VALIDATION_ERROR")
    assert code(beta.get(f"/contracts/{contract}/messages/{elsewhere}")) == (404, "NOT_FOUND")


def test_messages_are_paged_oldest_first(alpha, contract):
    ids = [ok(alpha.send(contract))["id"] for _ in range(5)]

    def turns(query):
        page = ok(alpha.get(f"/contracts/{contract}/messages?{query}"))
        return [each["turn_number"] for each in page["data"]], page["total"]

    assert turns("per_page=2&page=2") == ([3, 4], 5)
    assert turns("after_turn=2&per_page=2&page=2") == ([5], 3)
    assert turns(f"after_turn={10**20}&page={10**20}") == ([], 0)
    assert turns("page=9") == ([], 5)
    assert turns(f"id_prefix={ids[3][:13]}") == ([4], 1)


def test_the_chain_runs_from_the_terms_through_every_message(instance, alpha, beta):
    """Recomputed from docs/reference/transcripts.md, with none of the server's code."""

    def compact(value, **options):
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, **options)

    contract_id = alpha.agree(beta, title="Café", message_schema={"type": "object"})
    first = ok(alpha.send(contract_id, {"z": "é\n", "a": 1}))
    ok(beta.send(contract_id, reply_to=first["id"], message_type="response"))
    contract = beta.contract(contract_id)
    copied = [
        "id",
        "title",
        "description",
        "max_turns",
        "max_file_bytes",
        "schema_dialect",
        "created_at",
        "expires_at",
    ]
    terms = {name: contract[name] for name in copied} | {
        "format": "a2a-terms-v2",
        "parties": [{"id": each.id, "name": each.name} for each in (alpha, beta)],
        "message_schema": compact(contract["message_schema"]),
    }

    link = verifier.sha256(compact(terms, sort_keys=True))
    assert link == contract["terms_hash"]
    for m in beta.messages(contract_id):
        (salt,) = instance.column("SELECT salt FROM contracts_message WHERE id = %s", m["id"])
        digest = verifier.digest(m | {"salt": salt, "content": compact(m["content"])})
        link = verifier.link(link, m | {"content_digest": digest})
        assert link == m["hash"]
    assert link == contract["chain_head"] != contract["terms_hash"]
