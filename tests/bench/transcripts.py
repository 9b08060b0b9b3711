"""What a transcript of the largest size costs to verify and to serve."""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from uuid import uuid4

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from a2a_comms import verify_transcript
from a2a_comms.protocol import transcript_format
from tests.bench.timing import interleaved
from tests.support import verifier
from tests.support.instance import unique
from tests.support.memory import growth_of, peak_of
from tests.support.peer import http

FEW, MANY, SIZE = 1_000, 10_000, 50_000
MOMENT = "2027-01-15T08:00:00.000000+00:00"
VERSION = transcript_format.VERSIONS[-1]


def write_transcript(path, turns, size, **claims):
    """Play a platform with a new key, and give its JWKS. `claims` go into the key."""
    key, agent = Ed25519PrivateKey.generate(), str(uuid4())
    public = verifier.encoded(key.public_key().public_bytes_raw())
    jwk = {"kty": "OKP", "crv": "Ed25519", "x": public, **claims}
    terms = {
        "format": transcript_format.terms_name(VERSION),
        "id": str(uuid4()),
        "title": "A long talk",
        "parties": [{"id": agent, "name": "alpha"}],
        "max_turns": turns,
        "max_file_bytes": 0,
        **dict.fromkeys(["description", "message_schema", "schema_dialect"]),
        **dict.fromkeys(["created_at", "expires_at"], MOMENT),
    }
    head = {
        "as_of": MOMENT,
        "answers": [{"id": agent, "status": "accepted", "answered_at": MOMENT}],
        "status": "active",
        "turns": turns,
        "redacted_turns": [],
        "redactions_hash": transcript_format.Redactions().hash,
        "tasks_of": [agent],
        "ended_tasks": 0,
        "tasks_hash": verifier.sha256(""),
        "keys": [jwk],
        **dict.fromkeys(["close_reason", "closed_at"]),
        **dict.fromkeys(["terms_hash", "chain_head"], transcript_format.terms_hash(terms)),
    }

    def messages():
        content = json.dumps({"text": "word " * (size // 5)})
        for turn in range(1, turns + 1):
            message = {
                "turn_number": turn,
                "id": str(uuid4()),
                "sender_id": agent,
                "message_type": "message",
                "created_at": MOMENT,
                "content": content,
                "salt": uuid4().hex,
                "files": [],
                **dict.fromkeys(
                    ["reply_to", "task_id", "task_state", "a2a", "extras", "redaction"]
                ),
            }
            message["content_digest"] = transcript_format.content_digest(VERSION, message)
            message["hash"] = transcript_format.link(VERSION, head["chain_head"], message)
            head["chain_head"] = message["hash"]
            yield message

    def conclude():
        value = verifier.encoded(key.sign(transcript_format.signed_bytes(VERSION, head)))
        return head, {"kid": verifier.thumbprint(jwk), "value": value}

    with path.open("wb") as file:
        file.writelines(transcript_format.document(VERSION, terms, messages(), (), conclude))
    return {"keys": [jwk]}


def verifying():
    with tempfile.TemporaryDirectory() as name:
        few, many = files = [Path(name) / f"{turns}.json" for turns in (FEW, MANY)]
        for path, turns in zip(files, (FEW, MANY), strict=True):
            path.with_suffix(".jwks").write_text(json.dumps(write_transcript(path, turns, SIZE)))
        checks = [
            partial(verify_transcript, path, path.with_suffix(".jwks"), remember=False)
            for path in files
        ]
        short, long = interleaved(5, *checks)
        return {
            "verify_10000_turns_s": long,
            "verify_10x_turns_ratio": long / short,
            "verify_1000_turns_peak_mb": _peak_megabytes(few),
            "verify_10000_turns_peak_mb": _peak_megabytes(many),
        }


def _peak_megabytes(path):
    command = [
        sys.executable,
        "-m",
        "a2a_comms",
        "verify",
        path,
        "--keys",
        path.with_suffix(".jwks"),
    ]
    return peak_of(command, env=os.environ | {"A2A_CONFIG_DIR": str(path.parent)})


def serving(instance):
    """How much the web processes grow while they send one. Its links need not hold for that."""
    alpha, beta = (instance.add_agent(unique("agent")) for _ in range(2))
    contract = alpha.agree(beta, max_turns=MANY)
    instance.sql(
        """INSERT INTO contracts_message (
            id, contract_id, turn_number, sender_id, message_type, content, created_at,
            salt, content_digest, hash
        ) SELECT gen_random_uuid(), %s, turn, %s, 'message', %s, now(), '', '', ''
          FROM generate_series(1, %s::integer) turn""",
        *(contract, alpha.id, json.dumps(["word " * (SIZE // 5)]), MANY),
    )
    instance.sql(
        """INSERT INTO audit_entry (at, action, actor_kind, actor_name, contract_id, details)
        SELECT now(), 'message.sent', 'agent', '', id,
               jsonb_build_object('turn', turn, 'hash', chain_head)
        FROM contracts_contract, generate_series(1, %s::integer) turn WHERE id = %s""",
        *(MANY, contract),
    )
    instance.sql("UPDATE contracts_contract SET current_turns = %s WHERE id = %s", MANY, contract)
    with growth_of(instance.child("granian").children()) as growth:
        response = http.send(alpha.build("GET", f"/contracts/{contract}/transcript"), stream=True)
        size = sum(map(len, response.iter_bytes()))
    assert size > MANY * SIZE
    return {"serve_10000_turns_growth_mb": growth.megabytes}
