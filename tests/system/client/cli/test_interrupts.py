"""A write that is cut short says what became of it, and gives a command that cannot double it."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path
from threading import Event
from unittest.mock import patch

import httpx
import pytest

from tests.support.client.commands import A2A
from tests.support.client.interrupts import cut_short, scratch
from tests.support.guard.stand_ins import Site
from tests.support.manual import cli_reference
from tests.support.receiver import Receiver

__all__ = ["scratch"]  # pytest finds these fixtures here


SECRET = "a-webhook-secret-of-enough-length"
HOSTILE = 'it\'s $(touch made) `touch made`; !! "*" é'


def paste(err):
    done = subprocess.run(
        ["sh", "-c", err.splitlines()[-1]], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, err + done.stderr
    return done.stdout


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield ["--url", receiver.url]


def test_every_command_that_writes_is_repeated_once(a2a, pair, connect, alpha, beta, active, hook):
    own, peer = connect(alpha), connect(beta)
    own.set_webhook(hook[1], events=["approval.denied"])
    spare = own.create_token("spare")
    mine = own.open_task(beta.name, "Mine", contract_id=active)
    theirs = peer.open_task(alpha.name, "Theirs", contract_id=active)
    commands = {
        "ask": [beta.name, "Ready?", "--detach"],
        "tasks cancel": [mine.id],
        "job stop": [mine.id[:8]],
        "tasks end": [theirs.id[:8], "failed"],
        "propose": ["Title", "--to", beta.name, "--schema", "-"],
        "accept": [peer.propose("A", to=[alpha.name]).id],
        "reject": [peer.propose("B", to=[alpha.name]).id, "--reason", "--"],
        "cancel": [own.propose("C", to=[beta.name]).id],
        "send": ["--", active[:8], "-1 is my vote"],
        "close": [active],
        "continue": [active[:8], "--schema", "-"],
        "request-approval": ["Pay", "--details", "-"],
        "update": ["--block", beta.name],
        "token create": ["--label", "a bot"],
        "token revoke": [spare.id],
        "webhook set": [*hook, "--secret", SECRET, "--events", "approval.denied"],
        "webhook rotate-secret": [f"--secret={SECRET}-2"],
        "webhook test": [],
        "webhook replay": ["--since", "2h"],
        "webhook remove": hook,
        "rotate-keys": [],
        "keys revoke": [alpha.key_id],
    }
    keyed = {
        each.command_path.removeprefix("a2a ")
        for each in cli_reference.commands()
        if "--idempotency-key" in each.get_help()
    }
    assert keyed == commands.keys()

    for name, arguments in commands.items():
        with cut_short() as first:
            result = a2a(*name.split(), *arguments, stdin=b'{"type": "object"}')
        assert (result.code, "It may have gone through" in result.err) == (130, True), result.err
        assert SECRET not in result.err

        words = shlex.split(result.err.splitlines()[-1].partition(" && ")[0])
        words, stdin = (words[:-2], Path(words[-1]).read_bytes()) if "<" in words else (words, b"")
        with cut_short(None) as repeats:
            assert a2a(*words[words.index("a2a") + 1 :], stdin=stdin).code == 0, name
        replayed = [each.headers.get("X-Idempotency-Replay") for each in first + repeats]
        assert replayed == [None, "true"], name


@pytest.mark.parametrize("lands", [True, False])
@pytest.mark.parametrize(
    ("content", "stdin"),
    [(HOSTILE, ""), ("two\nlines \\n\x1b[2J\n", ""), ("x" * 5000, ""), ("-", "a\r\nb\n\n")],
    ids=["quotes", "hidden", "long", "stdin"],
)
def test_the_printed_command_sends_the_same_text_once(
    a2a, pair, connect, beta, active, scratch, lands, content, stdin
):
    with cut_short(lands=lands):
        result = a2a("send", active, content, stdin=stdin.encode())
    assert all(line.isprintable() for line in result.err.splitlines())
    assert {each.stat().st_mode & 0o777 for each in scratch.iterdir()} <= {0o600}
    a2a("profiles", "use", "beta")

    paste(result.err)

    (message,) = connect(beta).messages(active)
    assert (message.content, message.sender_id != beta.id) == ({"text": stdin or content}, True)
    assert (list(scratch.iterdir()), Path("made").exists()) == ([], False)


def test_the_repeat_of_a_new_webhook_shows_its_secret(a2a, pair, hook):
    with cut_short() as lost:
        result = a2a("webhook", "set", *hook)

    assert lost[0].json()["secret"] in paste(result.err)
    a2a("webhook", "remove", *hook)


def test_a_file_that_is_a_pipe_is_saved_too(a2a, pair, connect, beta, active):
    reader, writer = os.pipe()
    os.write(writer, b"a patch\n")
    os.close(writer)
    with cut_short(lands=False):
        result = a2a("send", active, f"--file=/dev/fd/{reader}")
    os.close(reader)

    paste(result.err)

    assert [each.content for each in connect(beta).messages(active)] == [{"text": "a patch\n"}]


def test_a_lost_connection_gives_the_command_too_also_as_json(a2a, pair):
    with cut_short(httpx.ReadError) as lost:
        result = a2a("--json", "token", "create")
    error = json.loads(result.err.splitlines()[-1])

    assert (result.code, error["outcome"]) == (3, "unknown")
    assert error["idempotency_key"] in error["repeat"]
    assert json.loads(paste(error["repeat"]))["token"] == lost[0].json()["token"]
    assert len(a2a("token", "list").rows) == 1


def test_it_says_so_when_nothing_was_sent_or_only_the_wait_was_cut(a2a, pair, active):
    with patch("a2a_comms.cli.ids.contract_id", side_effect=KeyboardInterrupt):
        assert a2a("send", active, "Hi") == (130, "", "Error: Interrupted. Nothing was changed.\n")
    with patch("a2a_comms.agent.questions.answer_to", side_effect=KeyboardInterrupt):
        result = a2a("send", active, "Hi", "--wait")
    a2a("send", active, "Hello", "--profile", "beta")

    assert "It went through." in result.err
    assert '{"text":"Hello"}' in paste(result.err)
    assert len(a2a("messages", active).rows) == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_real_signal_while_the_answer_is_on_its_way(
    instance, connect, alpha, active, background, monkeypatch, stop
):
    landed, released = Event(), Event()

    def relay(seen):
        answer = httpx.request(
            seen.method, instance.url + seen.path, headers=seen.headers, content=seen.body
        )
        landed.set()
        released.wait(60)
        return answer.status_code, {"content-type": "application/json"}, [answer.content]

    with Site(relay) as proxy:
        monkeypatch.setenv("A2A_SIGNING_SECRET", alpha.secret)
        sender = background(
            *A2A, "send", active, "Hi", A2A_BASE_URL=proxy.url, A2A_API_KEY=alpha.key_id
        )
        assert landed.wait(60)
        sender.process.send_signal(stop)
        assert sender.wait() == 130
        released.set()

        receipt = paste(sender.err)

    assert alpha.secret not in sender.err
    assert [each.id for each in connect(alpha).messages(active)] == [receipt.split("\t")[0]]
