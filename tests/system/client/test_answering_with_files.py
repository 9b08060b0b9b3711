"""Files and long text in the agent loop, and in the folders of `a2a serve`."""

import os
import random
import signal
import sqlite3
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
import pytest

from a2a_comms import NewFile, Question, RateLimited, Reply, Responder, Unreachable
from a2a_comms.agent.answers import Answer
from a2a_comms.agent.behaviour import Behaviour
from a2a_comms.agent.listener import Listener
from a2a_comms.agent.loop import AgentLoop
from access import agents
from tests.support.client.commands import A2A, in_terminal
from tests.support.client.transfers import Watching
from tests.support.guard import fake_secrets
from tests.support.instance import eventually

DATA = random.Random(3).randbytes(300_000)
LONG = "+ naïve\r\n" * 30_000


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def asker(connect, alpha):
    return connect(alpha)


@pytest.fixture
def respond(connect, alpha, beta):
    def run(answer, **options):
        Responder(connect(beta, **options), answer, accept_from=[alpha.name]).run(once=True)

    return run


@pytest.fixture
def serving(alpha, pair):
    return lambda command, *options: [
        *("serve", "--exec", command, "--accept-from", alpha.name, "--profile", "beta", *options)
    ]


@pytest.fixture
def kept(profile_file):
    """Lists what the loops have on disk beside their stores."""
    return lambda: list(profile_file.parent.glob("state/*/*.files/*"))


def files_of(client, message):
    return {each.name: client.read_file(message.contract_id, each) for each in message.files}


def never(message):
    pytest.fail("Finished work ran again.")


def test_a_handler_reads_files_and_answers_with_some_that_it_then_removes(
    respond, asker, beta, kept
):
    def answer(message):
        with TemporaryDirectory() as folder, Path(folder, "reversed.bin").open("wb") as file:
            reply = Reply(message.text.upper(), files=[file.name, *message.files])
            file.write(message.files[0].read()[::-1])
            return reply

    task = asker.open_task(beta.name, LONG, files=[NewFile(DATA, "data.bin")])
    respond(answer)

    answer = asker.wait_for_task(task.id).answer
    assert answer.content == {"text": LONG.upper()}
    assert files_of(asker, answer) == {"reversed.bin": DATA[::-1], "data.bin": DATA}
    assert kept() == []


def test_a_question_and_the_answer_to_a_plain_message_may_be_only_files(
    respond, asker, beta, active
):
    task = asker.open_task(beta.name, "Go", contract_id=active)
    asker.send(active, "Go")

    respond(lambda message: (Question if message.task_id else Reply)(files=[NewFile(b"x", "a")]))

    for message in (asker.task(task.id).question, list(asker.messages(active))[-1]):
        assert (message.content, files_of(asker, message)) == ({}, {"a": b"x"})


@pytest.mark.parametrize(
    ("terms", "answer", "told"),
    [
        ({"max_file_bytes": 9}, lambda: Reply(files=[NewFile(DATA)]), "limit max_file_bytes"),
        ({}, lambda: Reply(files=["sparse"]), "limit A2A_MAX_FILE_BYTES"),
        ({"max_file_bytes": 0}, lambda: LONG, "this contract takes no files"),
        ({}, lambda: [LONG], "this is JSON"),
        ({}, lambda: Reply(files=["absent"]), "The agent failed to answer."),
    ],
    ids=["contract", "file", "text", "json", "missing"],
)
def test_an_answer_that_cannot_go_fails_the_task_and_the_caller_hears_of_a_limit(
    respond, asker, beta, kept, terms, answer, told
):
    with Path("sparse").open("wb") as file:
        file.truncate(2**40)  # a copy of this could not succeed
    task = asker.open_task(beta.name, "Go", contract=terms)

    respond(lambda message: answer())

    task = asker.task(task.id)
    assert (task.state, told in task.end_reason, kept()) == ("failed", True, []), task.end_reason


def test_an_answers_files_and_extras_outlast_an_outage_and_a_limit(
    connect, respond, asker, shell, beta, active, kept
):
    class Answering(Behaviour):
        def handle(self, work):
            Path("made.bin").write_bytes(DATA)
            return Answer(LONG, files=["made.bin"], extras={"n": 1})

    def store_is_down(request):
        if request.method == "PUT":
            raise httpx.ConnectError("connection refused")

    task = asker.open_task(beta.name, "Go", contract_id=active)
    client = connect(beta, transport=Watching(store_is_down))
    with pytest.raises(Unreachable), Listener(client, "responder", once=True) as feed:
        AgentLoop(client, feed, Answering(), 1).run()
    Path("made.bin").unlink()
    agents.set_limits(shell, beta.name, {"messages_per_hour": 1})
    client.send(active, "The hour's message")
    with pytest.raises(RateLimited):
        respond(never)
    agents.set_limits(shell, beta.name, {"messages_per_hour": 9})

    respond(never)

    answer = asker.task(task.id).answer
    assert (answer.text, answer.extras) == (LONG, {"n": 1})
    assert (files_of(asker, answer), kept()) == ({"made.bin": DATA}, [])


def test_an_answers_files_outlast_a_crash_in_their_upload(
    respond, asker, alpha, beta, pair, background, kept
):
    program = f"""
import os, httpx
from a2a_comms import Client, NewFile, Reply, Responder

class Crashing(httpx.HTTPTransport):
    def handle_request(self, request):
        return os._exit(9) if request.method == "PUT" else super().handle_request(request)

answer = lambda message: Reply("Done", files=[NewFile(b"made", "a.txt")])
Responder(Client(transport=Crashing()), answer, accept_from=[{alpha.name!r}]).run()
"""
    task = asker.open_task(beta.name, "Go")
    assert background(sys.executable, "-c", program, A2A_PROFILE="beta").wait() == 9

    respond(never)

    assert (files_of(asker, asker.task(task.id).answer), kept()) == ({"a.txt": b"made"}, [])


def test_an_answer_that_was_stored_with_no_place_for_files_is_posted(
    respond, asker, active, profile_file
):
    respond(never)
    message = asker.send(active, "Go")
    [store] = profile_file.parent.glob("state/*/responder.sqlite3")
    with closing(sqlite3.connect(store)) as database, database:
        row = (message.id, active, '["Stored","response",null,null]')
        database.execute("INSERT INTO work (message_id, contract_id, answer) VALUES (?, ?, ?)", row)

    respond(never)

    assert [each.text for each in asker.messages(active)] == ["Go", "Stored"]


def test_a_large_file_goes_up_and_down_in_little_memory(connect, asker, beta, active):
    with Path("large").open("wb") as file:
        file.truncate(24 * 2**20)
    receiver = connect(beta)

    tracemalloc.start()
    try:
        [saved] = receiver.download(asker.send(active, files=["large"]), "in")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert (saved.stat().st_size, peak < 4 * 2**20) == (24 * 2**20, True)


def test_a_program_gets_a_folder_and_only_regular_files_leave_the_other(
    a2a, serving, asker, beta, kept
):
    Path("private").mkdir()
    Path("private/key").write_text("private")
    command = """here=$PWD; cd "$A2A_OUT"; cp "$A2A_IN"/* .; cat > stdin.txt
        mkdir deep; echo deep > deep/file; chmod 500 deep
        ln -s "$here/private/key" link; ln -s "$here/private" folder; mkfifo pipe"""
    task = asker.open_task(beta.name, LONG, files=[NewFile(DATA, "../.$(touch made)")])

    log = a2a(*serving(command, "--once")).err

    answer = asker.task(task.id).answer
    assert files_of(asker, answer) == {
        "_.$(touch made)": DATA,
        "deep/file": b"deep\n",
        "stdin.txt": LONG.encode(),
    }
    assert (answer.content, log.count("is not sent"), kept()) == ({}, 3, [])


@pytest.mark.parametrize(
    ("command", "logged"),
    [
        ('cp private/token "$A2A_OUT"', "--allow-secret"),
        ('touch "$A2A_OUT/$(cat private/token)"', "--allow-secret"),
        ('rmdir "$A2A_OUT"; ln -s "$PWD/private" "$A2A_OUT"', "replaced the folder"),
        ('cd "$A2A_OUT"; touch $(seq 201)', "over 200 files"),
        ('echo half > "$A2A_OUT/a"; exit 1', "exited with 1"),
        ("printf 'caf\\351 au lait'", "write it into $A2A_OUT"),
    ],
)
def test_nothing_is_uploaded_of_a_run_that_goes_wrong(
    a2a, serving, asker, instance, beta, kept, command, logged
):
    Path("private").mkdir()
    Path("private/token").write_text(fake_secrets.token())
    task = asker.open_task(beta.name, "Go")

    log = a2a(*serving(command, "--once")).err

    assert (asker.task(task.id).state, logged in log, kept()) == ("failed", True, []), log
    assert instance.column("SELECT id FROM contracts_file WHERE agent_id = %s", beta.id) == []
    assert Path("private/token").exists()


def test_the_folders_of_a_killed_run_go_at_the_next_start(
    a2a, serving, asker, beta, background, kept
):
    task = asker.open_task(beta.name, files=[NewFile(DATA, "a")])
    process = background(*A2A, *serving("echo $$ > pid.new; mv pid.new pid; exec sleep 600"))
    eventually(Path("pid").exists)
    process.kill()
    os.kill(int(Path("pid").read_text()), signal.SIGKILL)
    assert len(kept()) == 1

    a2a(*serving('cat - "$A2A_IN/a" | wc -c', "--once"))

    assert (int(asker.task(task.id).answer.text), kept()) == (len(DATA), [])


def test_a_terminal_shows_a_bar_for_each_transfer(serving, beta, background):
    Path("data.bin").write_bytes(DATA)
    background(*A2A, *serving('cp "$A2A_IN/data.bin" "$A2A_OUT/copy.bin"; echo Copied'))

    screen = in_terminal("ask", beta.name, "--attach", "data.bin", "--out", "in")

    for name in ("data.bin", "copy.bin"):
        assert [line for line in screen.split("\r") if name in line and "/293.0 KiB" in line]
    assert "│ Copied\n└ copy.bin · 293 KiB" in click.unstyle(screen)
    assert Path("in/copy.bin").read_bytes() == DATA
