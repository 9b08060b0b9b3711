"""A verifier of transcripts, written from docs/reference/transcripts.md with none of the project's code."""

import base64
import hashlib
import json

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

LINKED = ["turn_number", "id", "sender_id", "message_type", "reply_to", "created_at", "content_digest"]  # fmt: skip
SALTED = ["content", "a2a", "extras"]
TASK = {"id", "caller_id", "agent_id", "first_turn", "state", "end_reason", "ended_at"}


def sha256(data):
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decoded(text):
    data = base64.urlsafe_b64decode(text + "==")
    assert encoded(data) == text
    return data


def thumbprint(jwk):
    members = rfc8785.dumps({name: jwk[name] for name in ("crv", "kty", "x")})
    return encoded(hashlib.sha256(members).digest())


def members_hash(**members):
    return sha256(rfc8785.dumps({k: v for k, v in members.items() if v is not None}))


def digest(message):
    """A message of version 1 is one without `files`."""
    if "files" not in message:
        return sha256(message["salt"] + "\n" + message["content"])
    texts = {name: sha256(message[name]) for name in SALTED if message[name] is not None}
    return members_hash(salt=message["salt"], files=message["files"] or None, **texts)


def link(previous, message):
    if "files" not in message:
        lines = ["" if message[name] is None else str(message[name]) for name in LINKED]
        return sha256("\n".join(["a2a-message-v1", previous, *lines]))
    named = {name: message[name] for name in [*LINKED, "task_id", "task_state"]}
    return members_hash(format="a2a-message-v2", previous=previous, **named)


def is_whole(data, jwks):
    try:
        verify(json.loads(data, object_pairs_hook=unrepeated), jwks)
    except (AssertionError, AttributeError, InvalidSignature, KeyError, TypeError, ValueError):
        return False
    return True


def unrepeated(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def verify(file, jwks):
    is_v2 = {"a2a-transcript-v1": False, "a2a-transcript-v2": True}[file["format"]]
    assert file.keys() == {"format", "terms", "messages", "head", "signature", *["tasks"] * is_v2}
    assert file["signature"].keys() == {"kid", "value"}
    head, trusted = file["head"], {thumbprint(jwk): jwk for jwk in jwks["keys"]}

    def check(kid, signature, data):
        key = Ed25519PublicKey.from_public_bytes(decoded(trusted[kid]["x"]))
        key.verify(decoded(signature), data)

    for jwk in head["keys"] * len(head["keys"]):
        by, kid = jwk.get("a2a_endorsed_by"), thumbprint(jwk)
        if by and by["kid"] in trusted and kid not in trusted:
            check(by["kid"], by["signature"], f"a2a-key-v1\n{kid}".encode())
            trusted[kid] = jwk
    signed = file["format"].encode() + b"\n" + rfc8785.dumps(head)
    check(file["signature"]["kid"], file["signature"]["value"], signed)

    previous = sha256(rfc8785.dumps(file["terms"]))
    assert previous == head["terms_hash"]
    redactions = {}
    for turn, message in enumerate(file["messages"], 1):
        added = ["task_id", "task_state", "files", "a2a", "extras"] * is_v2
        assert message.keys() == {*LINKED, "content", "salt", "hash", "redaction", *added}
        assert type(message.get("files", [])) is list
        assert (type(message["turn_number"]), message["turn_number"]) == (int, turn)
        assert message["reply_to"] != ""
        if message["redaction"] is None:
            assert digest(message) == message["content_digest"]
        else:
            assert all(message.get(name) is None for name in ["salt", *SALTED])
            assert not message.get("files")
            redactions[turn] = rfc8785.dumps(message["redaction"]) + b"\n"
        previous = link(previous, message)
        assert previous == message["hash"]
    assert (len(file["messages"]), previous) == (head["turns"], head["chain_head"])
    assert list(redactions) == head["redacted_turns"]
    assert sha256(b"".join(redactions.values())) == head["redactions_hash"]
    if is_v2:
        assert type(file["tasks"]) is list
        assert all(task.keys() == TASK for task in file["tasks"])
        hashes = [members_hash(**task) + "\n" for task in file["tasks"]]
        assert (len(hashes), sha256("".join(hashes))) == (head["ended_tasks"], head["tasks_hash"])
