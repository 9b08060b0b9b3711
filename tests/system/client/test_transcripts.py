"""Fetching transcripts: pinned keys, remembered heads, Markdown and redacted messages."""

import asyncio
import json
import re
from uuid import UUID

import httpx
import pytest
from markdown_it import MarkdownIt

from a2a_comms import (
    AsyncClient,
    BadTranscript,
    HistoryChanged,
    NoAnswer,
    Responder,
    join,
    verify_transcript,
)
from a2a_comms.agent import questions
from a2a_comms.sdk.transcripts import pins
from access.credentials import join_links
from audit import signing_keys
from contracts.messages import redaction, transcripts
from tests.bench.transcripts import write_transcript
from tests.support.client.commands import in_terminal
from tests.support.files import digest, upload
from tests.support.manual import cli_reference
from tests.support.peer import ok


@pytest.fixture
def talk(login, alpha, beta):
    """The id of a contract with two turns, for alpha, who is logged in."""
    assert login(alpha).err == ""
    contract = alpha.agree(beta)
    for sender in (alpha, beta):
        ok(sender.send(contract))
    return contract


@pytest.fixture
def superuser(instance):
    def run(statement, contract):
        with instance.connect("superuser") as database:
            database.execute("SET session_replication_role = replica")
            database.execute(statement, {"id": contract})

    return run


# As a dishonest platform would, which makes its audit trail agree.
CUT = """WITH gone AS (DELETE FROM contracts_message WHERE contract_id = %(id)s AND turn_number = 2),
    unsaid AS (DELETE FROM audit_entry WHERE contract_id = %(id)s AND details ->> 'turn' = '2')
    UPDATE contracts_contract SET current_turns = 1, chain_head = (
        SELECT hash FROM contracts_message WHERE contract_id = %(id)s AND turn_number = 1
    ) WHERE id = %(id)s"""
AGREE_ON_END = """UPDATE audit_entry SET details = CASE
        WHEN a2a.is_open_task(task.state) THEN details - 'ending_hash'
        ELSE details || jsonb_build_object('ending_hash', a2a.ending_hash(task)) END
    FROM contracts_task task
    WHERE task.id = %(id)s AND audit_entry.contract_id = task.contract_id
      AND action = 'task.ended' AND details ->> 'task_id' = task.id::text"""


class Answers(httpx.HTTPTransport):
    """Passes each transcript's bytes through a function that gives the chunks to deliver."""

    def __init__(self, change):
        super().__init__()
        self.change = change

    def handle_request(self, request):
        response = super().handle_request(request)
        if not request.url.path.endswith("/transcript"):
            return response
        return httpx.Response(200, content=self.change(response.read()))


@pytest.mark.parametrize("way", ["login", "join"])
def test_keys_pinned_once_verify_offline_across_rotations(
    way, instance, shell, a2a, login, alpha, beta, monkeypatch
):
    contract = alpha.agree(beta)
    old = beta.get(f"/contracts/{contract}/transcript").content
    if way == "login":
        login(alpha)
    else:
        join(f"{instance.url}/join?token={join_links.issue_link(shell, alpha.name).token}")
    signing_keys.rotate(shell)
    ok(beta.send(contract))
    new = beta.get(f"/contracts/{contract}/transcript").content
    monkeypatch.delattr(httpx.Client, "send")

    assert a2a("verify", "-", stdin=new).rows[0][:3] == [contract, "active", "1"]
    earlier = a2a("verify", "-", stdin=old)
    assert (earlier.code, "not the latest" in earlier.err) == (0, True)


def test_a_key_that_no_pin_vouches_for_is_refused_until_repinned(
    instance, talk, a2a, login, alpha, tmp_path
):
    former = write_transcript(tmp_path / "former.json", 1, 10)
    pins.update(instance.url, {"former": former["keys"][0]}, replace=True)

    assert "do not vouch" in login(alpha).err
    refused = a2a("transcript", talk)
    assert (refused.code, refused.out, "--repin" in refused.err) == (1, "", True)
    assert a2a("platform-keys").json == former

    assert a2a("platform-keys", "--repin").json == signing_keys.jwks()
    assert a2a("transcript", talk).json["head"]["turns"] == 2
    assert "no trusted key vouches" in a2a("verify", tmp_path / "former.json").err


def test_a_history_cut_short_or_rewritten_is_reported_and_both_versions_kept(
    talk, a2a, superuser, beta, tmp_path
):
    path, keys = tmp_path / "proof.json", tmp_path / "jwks.json"
    keys.write_text(a2a("platform-keys").out)
    assert a2a("transcript", talk[:8], "-o", path).code == 0
    proof = path.read_bytes()

    superuser(CUT, talk)
    cut = a2a("transcript", talk, "-o", path)
    ok(beta.send(talk, ["Something else"]))
    rewritten = a2a("transcript", talk, "-o", path)

    assert (cut.code, rewritten.code, path.read_bytes()) == (1, 1, proof)
    assert "cut short: it reached turn 2, and later only 1" in cut.err
    assert "rewritten: turn 2 differs" in rewritten.err
    evidence = re.search(r"kept as (\S+)\.", cut.err)[1]
    assert "cut short" in a2a("verify", evidence, "--keys", keys).err
    assert a2a("verify", evidence, "--alone").code == 0

    assert a2a("transcript", talk, "--accept-history").code == 0
    assert a2a("transcript", talk).code == 0
    assert "turn 2 differs" in a2a("verify", path).err


@pytest.mark.parametrize("command", ["send", "messages"])
def test_a_first_transcript_must_agree_with_what_the_command_showed(
    command, login, a2a, superuser, alpha, beta
):
    login(alpha)
    contract = alpha.agree(beta)
    ok(beta.send(contract))
    earlier = beta.get(f"/contracts/{contract}/transcript").content
    if command == "send":
        a2a("send", contract, "I will pay")
    else:
        ok(beta.send(contract))
        a2a("messages", contract)
    assert a2a("verify", "-", stdin=earlier).code == 0

    superuser(CUT, contract)
    assert "cut short: it had shown this client turn 2" in a2a("transcript", contract).err
    ok(beta.send(contract))
    assert "rewritten: up to turn 2" in a2a("transcript", contract).err

    assert a2a("transcript", contract, "--accept-history").code == 0
    assert a2a("transcript", contract).code == 0


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("UPDATE contracts_contract SET close_reason = 'Paid' WHERE id = %(id)s", "ending"),
        (
            "UPDATE contracts_participant SET status = 'rejected' WHERE contract_id = %(id)s",
            "answer",
        ),
    ],
)
def test_a_changed_ending_or_answer_is_reported(statement, verdict, talk, a2a, superuser, beta):
    assert a2a("transcript", talk).code == 0
    ok(beta.act("close", talk))
    assert a2a("transcript", talk).code == 0

    superuser(statement, talk)

    assert verdict in a2a("transcript", talk).err


@pytest.mark.parametrize(
    "change",
    ["end_reason = 'They agreed to pay'", "state = 'working', unanswered = 0", "first_turn = 0"],
)
def test_a_changed_end_of_a_task_is_reported_whoever_else_was_verified_between(
    change, login, a2a, superuser, new_agent, alpha, beta
):
    login(beta)
    third = new_agent()
    contract = alpha.agree(beta, third)
    request = {"to": beta.name, "contract_id": contract, "content": [1]}
    earlier = beta.get(f"/contracts/{contract}/transcript").content
    for _ in range(2):
        task = ok(alpha.post("/tasks", request))["id"]
        ok(beta.post(f"/tasks/{task}/end", {"state": "failed"}))
        genuine = a2a("transcript", contract).out
    for other in (earlier, third.get(f"/contracts/{contract}/transcript").content):
        assert a2a("verify", "-", stdin=other).code == 0

    superuser(f"UPDATE contracts_task SET {change} WHERE id = %(id)s", task)
    superuser(AGREE_ON_END, task)

    assert f"task {task} had ended" in a2a("transcript", contract).err
    assert a2a("transcript", contract, "--accept-history").code == 0
    assert f"task {task} had ended" in a2a("verify", "-", stdin=genuine.encode()).err


def test_a_download_cannot_pass_for_an_older_one(talk, connect, alpha, beta, shell, tmp_path):
    stale, path = b"".join(transcripts.export(shell, UUID(talk))), tmp_path / "proof.json"
    redaction.redact(shell, UUID(talk), UUID(beta.messages(talk)[0]["id"]), "A token")
    connect(alpha).save_transcript(talk, path)
    replaying = connect(alpha, transport=Answers(lambda data: stale))

    with pytest.raises(HistoryChanged, match="turn 1 was redacted, and later was not"):
        replaying.save_transcript(talk, path)
    with pytest.raises(BadTranscript, match=f"sent contract {talk} instead"):
        replaying.save_transcript(alpha.propose(beta), path, remember=False)


def test_a_download_that_breaks_off_starts_again(talk, connect, alpha, tmp_path):
    losses = iter([True])

    def break_once(data):
        yield data[:100]
        if next(losses, False):
            raise httpx.ReadError("connection reset")
        yield data[100:]

    connect(alpha, transport=Answers(break_once)).save_transcript(talk, tmp_path / "proof.json")

    assert verify_transcript(tmp_path / "proof.json").head["turns"] == 2


def test_a_damaged_memory_is_a_warning_and_a_bad_place_an_error(talk, a2a, profile_file, tmp_path):
    a2a("transcript", talk)
    (head,) = profile_file.parent.rglob("*.head")
    head.write_text("{")

    result = a2a("transcript", talk)

    assert (result.code, f"{head} is damaged" in result.err) == (0, True)
    assert "not a regular file" in a2a("transcript", talk, "-o", tmp_path).err
    assert "Cannot write" in a2a("transcript", talk, "-o", tmp_path / "no" / "file").err
    assert "Cannot read" in a2a("verify", tmp_path / "absent").err


def test_the_async_client_saves_one_and_can_leave_no_state(
    instance, alpha, beta, tmp_path, profile_file
):
    async def save():
        async with AsyncClient(instance.url, alpha.key_id, alpha.secret) as client:
            options = {"keys": await client.platform_keys(), "remember": False}
            return await client.save_transcript(alpha.agree(beta), tmp_path / "t", **options)

    assert asyncio.run(save()).head == json.loads((tmp_path / "t").read_text())["head"]
    assert not profile_file.parent.exists()


def test_the_manuals_example_works(talk, tmp_path, monkeypatch, capsys):
    page = cli_reference.PAGE.with_name("transcripts.md").read_text()
    monkeypatch.chdir(tmp_path)

    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})

    assert capsys.readouterr().out == "active\n"
    assert "The transcript is whole" in in_terminal("verify", "review.json")


def test_a_peers_text_stays_text_in_every_form(login, a2a, alpha, beta, shell, tmp_path):
    hostile = "`` ` <b>EVIL</b> [EVIL](x)\r## EVIL\n\n```\n## EVIL \x1b[2J\x9b\u202e `"
    login(alpha)
    contract = beta.agree(alpha, title=hostile, description=hostile)
    sent = [ok(beta.send(contract, each)) for each in ({"text": hostile}, [hostile], ["s3cret"])]
    redaction.redact(shell, UUID(contract), UUID(sent[-1]["id"]), hostile)
    said = {"files": [upload(beta, b"A", hostile)], "extras": {hostile: 1}}
    ok(beta.post("/tasks", {"to": alpha.name, "contract_id": contract, **said}))
    ok(beta.act("close", contract, {"reason": hostile}))

    a2a("transcript", contract, "-o", tmp_path / "read.md")
    markdown, plain = (tmp_path / "read.md").read_text(), a2a("transcript", contract).out

    html = MarkdownIt().render(markdown)
    assert html.count("<code>") > 6 <= html.count("EVIL") / 4
    assert f"1 byte, SHA-256 `{digest(b'A')}`" in markdown
    assert re.search(r"^## Task `.+`: failed at", markdown, re.MULTILINE)
    assert "EVIL" not in re.sub(r"<code>.*?</code>", "", html, flags=re.DOTALL)
    assert not re.search(r"^## EVIL|s3cret", markdown, re.MULTILINE)
    assert (markdown + plain).replace("\n", "").isprintable()
    assert a2a("verify", "-", stdin=plain.encode()).rows[0][3] == "[3]"


def test_a_redacted_message_is_shown_as_such_and_never_answered(
    login, a2a, connect, alpha, beta, shell
):
    login(beta)
    contract = alpha.agree(beta)
    question = connect(beta).send(contract, "Which token?", message_type="status")
    leak = ok(alpha.send(contract, ["s3cret"]))
    redaction.redact(shell, UUID(contract), UUID(leak["id"]), "A token")

    with pytest.raises(NoAnswer):
        questions.answer_to(connect(beta), question, timeout=0)
    ok(alpha.send(contract, ["harmless"]))
    heard = []
    Responder(connect(beta), heard.append, accept_from=[alpha.name]).run(once=True)

    assert [each.content for each in heard] == [["harmless"]]
    tombstone = f"[Redacted by {shell.name}: A token]"
    assert tombstone in in_terminal("messages", contract)
    assert [row[-1] for row in a2a("listen", "--once").rows[2:4]] == [
        f"{alpha.name}, turn 2 of 50: {tombstone}",
        f"{shell.name} erased turn 2. Delete any copy that you hold.",
    ]
