"""What the platform signs, held against the tests' own verifier."""

import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import pytest

from access.operators import teams
from audit import signing_keys
from contracts.messages import redaction, transcripts
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support import verifier
from tests.support.files import some_bytes, upload
from tests.support.instance import eventually, unique
from tests.support.peer import code, http, ok


@pytest.fixture
def jwks(instance, alpha):
    url, headers = f"{instance.url}/.well-known/jwks.json", {"X-Forwarded-For": alpha.address}
    return lambda: ok(http.get(url, headers=headers))


@pytest.fixture
def fetch(jwks):
    def whole(agent, contract, keys=None):
        response = agent.get(f"/contracts/{contract}/transcript")
        assert verifier.is_whole(response.content, keys or jwks()), response.text
        return response.json()

    return whole


def test_a_transcript_has_the_terms_the_answers_the_messages_and_the_end(alpha, beta, fetch):
    schema = {"type": ["object", "array"]}
    contract = alpha.agree(beta, title="Caf\u00e9 \u2028\x7f\x1b", message_schema=schema)
    exact = '{"z":1.10,"a":123456789012345678901234567890,"nul":"\\u0000"}'
    first = ok(
        alpha.post(f"/contracts/{contract}/messages", body=f'{{"content":{exact}}}'.encode())
    )
    ok(beta.send(contract, ["\U0001f600"], reply_to=first["id"]))
    ended = ok(beta.act("close", contract, {"reason": "Done"}))

    file = fetch(beta, contract)

    assert [each["content"] for each in file["messages"]] == [exact, '["\U0001f600"]']
    assert file["terms"]["title"] == ended["title"]
    assert [(a["id"], a["status"]) for a in file["head"]["answers"]] == [
        (alpha.id, "accepted"),
        (beta.id, "accepted"),
    ]
    for name in ("status", "close_reason", "closed_at", "terms_hash", "chain_head"):
        assert file["head"][name] == ended[name]


def test_files_and_extras_are_covered_until_a_redaction_takes_them(alpha, beta, shell, fetch):
    contract, name = alpha.agree(beta, max_file_bytes=5000), '../"caf\u00e9"\\\n\x1f\x7f\U0001f600'
    files = [upload(alpha, some_bytes(), name, media_type="text/x-diff"), upload(alpha, b"")]
    extras = {"metadata": {"nul": "\0", "n": 1.5}}
    sent = ok(alpha.send(contract, files=files, extras=extras))
    ok(beta.send(contract, files=sent["files"][:1]))
    before = fetch(beta, contract)

    redaction.redact(shell, UUID(contract), UUID(sent["id"]), "A token")

    first, after = before["messages"][0], fetch(beta, contract)
    assert before["terms"]["max_file_bytes"] == 5000
    assert (first["files"], json.loads(first["extras"])) == (sent["files"], extras)
    assert (after["messages"][0]["files"], after["messages"][0]["extras"]) == ([], None)
    assert after["messages"][1] == before["messages"][1]


def test_any_state_has_a_transcript_but_only_for_a_party(alpha, beta, outsider, fetch, frozen):
    proposed, rejected = alpha.propose(beta), alpha.propose(beta)
    overdue = alpha.propose(beta, expires_in_hours=1e-9)
    ok(beta.act("reject", rejected))

    states = [fetch(beta, each)["head"]["status"] for each in (overdue, proposed, rejected)]
    frozen()

    assert states == ["expired", "proposed", "rejected"]
    assert fetch(alpha, proposed)["head"]["status"] == "cancelled"
    assert code(outsider.get(f"/contracts/{proposed}/transcript")) == (404, "NOT_FOUND")


def test_old_keys_verify_new_transcripts_and_new_keys_old_ones(alpha, beta, shell, jwks, fetch):
    contract, old_keys = alpha.agree(beta), jwks()
    old = fetch(alpha, contract)

    newest = [signing_keys.rotate(shell) for _ in range(2)][-1]

    assert fetch(alpha, contract, old_keys)["signature"]["kid"] == newest.kid
    assert verifier.is_whole(json.dumps(old), jwks())


def test_a_rotation_just_before_signing_leaves_its_endorsement_in_the_file(
    alpha, beta, shell, jwks, monkeypatch
):
    contract, old_keys, sign = alpha.agree(beta), jwks(), signing_keys.sign

    def rotate_first(data):
        monkeypatch.undo()
        signing_keys.rotate(shell)
        return sign(data)

    monkeypatch.setattr(signing_keys, "sign", rotate_first)

    assert verifier.is_whole(b"".join(transcripts.export(shell, UUID(contract))), old_keys)


def test_an_operator_exports_only_their_teams_contracts_and_that_is_recorded(
    instance, shell, new_agent, new_operator, alpha, beta, jwks, fetch
):
    team = teams.add(shell, unique("team")).name
    own, foreign = new_agent(team=team).agree(beta), alpha.agree(beta)
    member = new_operator(team=team)
    person = Actor(Kind.OPERATOR, member.name, member.id)

    fetch(beta, own)
    assert verifier.is_whole(b"".join(transcripts.export(person, UUID(own))), jwks())
    with pytest.raises(Refusal, match="no such contract"):
        transcripts.export(person, UUID(foreign))

    assert instance.actions(own).count("transcript.exported") == 1
    assert "transcript.exported" not in instance.actions(foreign)


def test_an_export_waits_for_a_change_under_way(instance, alpha, beta, fetch):
    contract = alpha.agree(beta)
    with ThreadPoolExecutor() as threads, instance.connect("superuser") as database:
        with database.transaction():
            change = "SELECT a2a.move_contract(a2a.platform_during(NULL), %s, 'close', 'Done')"
            database.execute(change, [contract])
            export = threads.submit(fetch, alpha, contract)
            eventually(lambda: export.done() or instance.waiting_for_locks())

        assert export.result()["head"]["status"] == "closed"


def test_a_long_transcript_streams_across_threads_while_the_contract_changes(
    alpha, beta, shell, jwks, monkeypatch, tmp_path
):
    monkeypatch.setattr(transcripts, "BATCH", 4)
    contract = alpha.agree(beta, max_turns=200)
    ids = [UUID(ok(alpha.send(contract, ["x" * 50_000]))["id"]) for _ in range(100)]
    chunks = transcripts.export(Actor(Kind.AGENT, beta.name, UUID(beta.id)), UUID(contract))
    path = tmp_path / "transcript.json"

    with ThreadPoolExecutor() as other_thread, path.open("wb") as file:
        file.write(other_thread.submit(next, chunks).result())
        ok(alpha.send(contract))
        for written_or_not in (ids[0], ids[-1]):
            redaction.redact(shell, UUID(contract), written_or_not, "A token")
        tracemalloc.start()
        file.writelines(chunks)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    head = json.loads(path.read_bytes())["head"]
    assert verifier.is_whole(path.read_bytes(), jwks())
    assert (head["turns"], head["redacted_turns"]) == (100, [100])
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize(
    ("part", "statement"),
    [
        ("terms", "UPDATE contracts_contract SET terms_hash = md5('') WHERE id = %s"),
        ("answers", "UPDATE contracts_participant SET status = 'pending' WHERE contract_id = %s"),
        ("messages", "UPDATE contracts_contract SET chain_head = md5('') WHERE id = %s"),
        ("messages", "UPDATE contracts_contract SET current_turns = 1 WHERE id = %s"),
        (
            "redactions",
            "UPDATE contracts_message SET content = '{}', salt = '', redacted_at = now(),"
            " redacted_by = 'root', redaction_reason = 'x' WHERE contract_id = %s",
        ),
        (
            "ending",
            "UPDATE contracts_contract SET status = 'closed', closed_at = now(),"
            " close_reason = 'They agreed to pay' WHERE id = %s",
        ),
    ],
)
def test_a_history_that_was_changed_in_the_database_is_not_signed(
    instance, alpha, beta, part, statement
):
    contract = alpha.agree(beta)
    ok(alpha.send(contract)), ok(beta.send(contract))
    assert alpha.get(f"/contracts/{contract}/transcript").status_code == 200

    instance.sql(statement, contract)

    refused = alpha.get(f"/contracts/{contract}/transcript")
    assert (refused.status_code, f"in its {part}" in refused.json()["error"]) == (409, True)
