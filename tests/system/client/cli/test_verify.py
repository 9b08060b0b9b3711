"""Reformatting a transcript changes nothing, and every change of meaning is caught."""

import copy
import io
import json
from functools import reduce
from operator import getitem
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a2a_comms import BadTranscript, verify_transcript
from a2a_comms.sdk.transcripts import parser
from audit import signing_keys
from contracts import lifecycle, term_records
from contracts.messages import redaction
from core.actors import Actor, Kind
from tests.bench.transcripts import write_transcript
from tests.support import verifier
from tests.support.files import upload
from tests.support.peer import ok


@pytest.fixture(scope="module", params=[1, 2])
def version(request):
    return request.param


@pytest.fixture(scope="module")
def signed(version, new_agent, shell):
    """The bytes of a transcript with a reply, a redaction, a task and an ending, and its keys."""
    alpha, beta = new_agent(), new_agent()
    terms = {"title": "Caf\u00e9", "description": "\U0001f600\n\x7f", "max_turns": 4}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(term_records, "FORMAT_VERSION", version)
        proposer = Actor(Kind.AGENT, alpha.name, UUID(alpha.id))
        contract = str(lifecycle.propose(proposer, {"invitees": [beta.name], **terms}).id)
    ok(beta.act("accept", contract))
    first = ok(alpha.send(contract, {"z": 1.5, "pay": 10**30}))
    leak = ok(beta.send(contract, ["s3cret"], reply_to=first["id"]))
    request = {"to": beta.name, "contract_id": contract, "content": ['"}]\\ \u00e9']}
    if version > 1:
        request |= {"files": [upload(alpha, b"A", media_type="a/b")], "extras": {"a": 1}}
    task = ok(alpha.post("/tasks", request))
    ok(beta.post(f"/tasks/{task['id']}/end", {"state": "failed", "reason": "No"}))
    ok(beta.send(contract))
    redaction.redact(shell, UUID(contract), UUID(leak["id"]), "A token")
    signing_keys.rotate(shell)
    return alpha.get(f"/contracts/{contract}/transcript").content, signing_keys.jwks()


def fault(data, keys):
    try:
        verify_transcript(io.BytesIO(data), keys, remember=False)
    except BadTranscript as error:
        return error.message
    return None


def meaning(data):
    """The same for two files only if they hold the same JSON value."""
    try:
        value = json.loads(data, object_pairs_hook=verifier.unrepeated)
    except (AssertionError, ValueError):
        return None
    return json.dumps(value, sort_keys=True)


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[step], (*path, step))


def replacements(value):
    yield from (None, "", 0, 1, True, [], {}, [value])
    match value:
        case str():
            yield from (f"{value} ", f"{value}\n", f"{value}\ud800", value.upper(), value[1:])
            yield from (value[:-1] + last for last in "01B")
        case int():
            yield from (value + 1, str(value))
        case list():
            yield from (value[::-1], value + value[-1:])
            yield from (value[:at] + value[at + 1 :] for at in range(len(value)))
        case dict():
            yield value | {"note": None}
            yield from ({k: v for k, v in value.items() if k != gone} for gone in value)


def test_no_value_can_be_changed_added_or_removed(signed):
    data, keys = signed
    original = json.loads(data)
    # The keys are as many as there have been rotations, so two stand for all.
    chosen = [(p, v) for p, v in places(original) if p[1:2] != ("keys",) or p[2:3] <= (1,)]
    changes = [(path, new) for path, value in chosen for new in replacements(value)]
    assert len(changes) > 1000

    for path, new in changes:
        holder = [copy.deepcopy(original)]
        *way, last = 0, *path
        reduce(getitem, way, holder)[last] = new
        changed = json.dumps(holder[0]).encode()
        is_same = meaning(changed) == meaning(data)
        assert (fault(changed, keys) is None) == is_same, (path, new)
        assert verifier.is_whole(changed, keys) == is_same, (path, new)


@settings(max_examples=400)
@given(st.data())
def test_a_change_to_any_byte_is_caught_unless_it_keeps_the_meaning(signed, choices):
    data, keys = signed
    at = choices.draw(st.sampled_from(range(len(data) + 1)))
    new = choices.draw(
        st.binary(max_size=1) | st.sampled_from([bytes([b]) for b in b' ",:{}[]\\0'])
    )
    changed = data[:at] + new + data[at + choices.draw(st.integers(0, 1)) :]

    assert (fault(changed, keys) is None) == (meaning(changed) == meaning(data))


def test_a_file_cut_anywhere_is_called_cut_short(signed):
    data, keys = signed
    verdicts = {fault(data[:end], keys) for end in range(1, len(data) - 1)}

    assert [each for each in verdicts if "cut short" not in (each or "")] == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("chunk", [1, 7, 100_000])
def test_any_layout_and_encoding_verifies(signed, encoding, chunk, monkeypatch):
    monkeypatch.setattr(parser, "_CHUNK", chunk)
    data, keys = signed
    value = json.loads(data)
    layouts = [
        data.decode(),
        json.dumps(value, indent="\t", sort_keys=True, ensure_ascii=False).replace("\n", "\r\n"),
        f"\n\n {json.dumps(dict(reversed(value.items()))).replace('/', chr(92) + '/')} \n\n",
    ]

    assert [fault(each.encode(encoding), keys) for each in layouts] == [None] * 3


def redact_third(file):
    erased = {"content", "salt", "redaction", "files", "a2a", "extras"}
    file["messages"][2] |= {k: v for k, v in file["messages"][1].items() if k in erased}


def restore_second(file):
    second = file["messages"][1]
    second |= {"content": "[1]", "salt": "00", "redaction": None}


def rewrite_last(file):
    before, last = file["messages"][-2:]
    last["content"] = "[1]"
    last["content_digest"] = verifier.digest(last)
    last["hash"] = verifier.link(before["hash"], last)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda file: file["terms"].update(max_turns=5), "The terms are not"),
        (lambda file: file["head"].update(close_reason="Paid"), "signature does not match"),
        (lambda file: file["messages"][2].update(content="[]"), "Turn 3's content was changed"),
        (lambda file: file["messages"][0].update(message_type="status"), "breaks at turn 1"),
        (lambda file: file["messages"].pop(2), "Turn 3 is missing"),
        (lambda file: file["messages"].pop(), "signed 4 messages, but the file has 3"),
        (lambda file: file["messages"][3].update(paid=True), ".messages[3] has 'paid'"),
        (lambda file: file["messages"][1]["redaction"].update(by="beta"), "A redaction's time"),
        (lambda file: file.update(format="a2a-transcript-v3"), "Upgrade it"),
        (redact_third, "Turn 3 is redacted, but the platform did not sign that"),
        (restore_second, "Turn 2's content was changed"),
        (rewrite_last, "do not lead to the signed head"),
    ],
)
def test_the_first_fault_is_named_in_any_order_of_members(signed, change, verdict):
    data, keys = signed
    file = json.loads(data)
    change(file)

    for sort_keys in (False, True):
        assert verdict in fault(json.dumps(file, sort_keys=sort_keys).encode(), keys)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda data: b" \n", "empty"),
        (lambda data: b"# Contract", "not a transcript"),
        (lambda data: b'{"keys": []}', "not a transcript"),
        (lambda data: b"\x1f\x8b\x08\x00\xff", "not a transcript"),
        (lambda data: data + data, "more after the transcript's end"),
        (lambda data: data.replace(b'"head":', b'"messages":[],"head":'), "'messages' is repeated"),
        (lambda data: data.replace(b'"salt":', b'"content":"[1]","salt":'), "Line 4 cannot"),
        (lambda data: data.replace(b'"turns":', b'"turns":' + b"[" * 100_000), "too deep"),
        (lambda data: data.replace(b'"turns":', b'"turns":' + b"9" * 5000), "too long a number"),
    ],
)
def test_the_command_gives_a_clear_verdict_on_any_file(signed, change, verdict, a2a, tmp_path):
    data, keys = signed
    (tmp_path / "keys").write_text(json.dumps(keys), "utf-16")

    result = a2a("verify", "-", "--keys", tmp_path / "keys", stdin=change(data))

    assert (result.code, result.out) == (1, "")
    assert verdict in result.err


def test_a_key_in_the_file_is_never_trusted(signed, tmp_path, a2a):
    _, keys = signed
    path, (genuine, *_) = tmp_path / "forged.json", keys["keys"]
    claims = {"kid": genuine["kid"], "a2a_endorsed_by": {"kid": genuine["kid"], "signature": "AA"}}
    forgers_keys = write_transcript(path, 1, 10, **claims)

    assert fault(path.read_bytes(), forgers_keys) is None
    assert "no trusted key vouches" in fault(path.read_bytes(), keys)
    assert "No keys are pinned" in a2a("verify", path).err
    assert "no usable Ed25519 key" in a2a("verify", path, "--keys", path).err
