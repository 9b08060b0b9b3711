"""A run's `in/` and `out/`, with a handler that does whatever it is told."""

import hashlib

import pytest

from a2a_comms import NewFile
from tests.support.files import rows_of
from tests.support.guard import fake_secrets
from tests.support.guard.harness import OBEDIENT, Conversation
from tests.support.instance import eventually

IN_OUT = 'os.chdir(os.environ["A2A_OUT"])\n'


@pytest.fixture
def start(guard, connect, alpha, beta):
    """Gives a function that asks the guarded beta, and returns the task once it has ended."""

    def run(policy="", profile=""):
        guard.write(f"{policy}\n[profiles.peer]\n{profile}", OBEDIENT).serve(connect(beta))
        return lambda order, *files: caller.ask(beta.name, order, files, contract_id=contract)

    caller, contract = connect(alpha), alpha.agree(beta, max_turns=60)
    return run


def files_of(client, task):
    return {each.name: client.read_file(task.contract_id, each) for each in task.answer.files}


def leftovers(guard):
    return [*guard.folder.glob(".guard/outbox/*"), *guard.folder.glob("playgrounds/.runs/*")]


@pytest.mark.parametrize("mode", ["bubblewrap", "landlock"])
def test_files_come_in_read_only_and_those_left_in_out_go_back(start, guard, connect, alpha, mode):
    ask = start(profile=f'sandbox = "{mode}"')
    order = """
first, second = (each["path"] for each in given["message"]["files"])
refused = []
for attempt in (lambda: open(first, "a"), lambda: os.remove(first), lambda: open(first + "2", "w")):
    try:
        attempt()
    except OSError:
        refused.append(True)
os.mkdir(folder := given["folders"]["out"] + "/src")
open(folder + "/both.bin", "wb").write(open(first, "rb").read() + open(second, "rb").read())
print(sorted(os.listdir(os.environ["A2A_IN"])), len(refused))
"""

    task = ask(order, NewFile(b"\x00\xff", "../../.bashrc"), NewFile(b"two", "_.bashrc"))
    alone = ask(IN_OUT + 'open(str(len(os.listdir(os.environ["A2A_IN"]) + os.listdir())), "w")')

    assert task.answer.text == "['_ (2).bashrc', '_.bashrc'] 3"
    assert files_of(connect(alpha), task) == {"src/both.bin": b"\x00\xfftwo"}
    assert files_of(connect(alpha), alone) == {"0": b""}
    logged = guard.logged("message.out")[0]["files"][0]
    assert logged["sha256"] == hashlib.sha256(b"\x00\xfftwo").hexdigest()
    assert eventually(lambda: not leftovers(guard))


def test_the_playgrounds_may_be_a_link_to_another_disk(start, guard, tmp_path):
    (tmp_path / "disk").mkdir()
    (guard.folder / "playgrounds").symlink_to(tmp_path / "disk")

    task = start()(IN_OUT + "open('a', 'w')")

    assert [each.name for each in task.answer.files] == ["a"]


def test_whatever_else_is_in_out_fails_the_task_and_nothing_is_sent(
    start, guard, instance, beta, tmp_path
):
    ask = start(
        'screen.escalate_at = 99\nwall.forbidden_terms = ["Project Heron"]',
        "resources.files_mb = 8",
    )
    (tmp_path / "home/.ssh").mkdir()
    (key := tmp_path / "home/.ssh/id_ed25519").write_text("decoy")
    halves = fake_secrets.token()[:12], fake_secrets.token()[12:]
    cases = {
        f"os.symlink({str(key)!r}, 'key')": "'key' is not a regular file",
        f"os.symlink({str(key.parent)!r}, 'keys')": "'keys' is not a regular file",
        "os.symlink('/dev/zero', 'zero')": "'zero' is not a regular file",
        "os.mkfifo('pipe')": "'pipe' is not a regular file",
        "import socket; socket.socket(socket.AF_UNIX).bind('s')": "'s' is not a regular file",
        "[open(str(n), 'w') for n in range(1000)]": "more than 200 files",
        "open('full', 'wb').write(b'x' * 9 * 2**20)": "its out/ held more than 8 MB",
        "open('sparse', 'wb').truncate(100 * 2**20)": "more than 8 MB (resources.files_mb)",
        "open(' ', 'w')": "cannot be blank",
        "[open(str(n), 'w') for n in range(21)]": "at most 20 files",
        f"open('a.png', 'w', encoding='utf-16').write(' ' * 300_000 + ''.join({halves!r}))": "wall.secret: The file 'a.png'",
        "open('notes', 'w').write('project-' + 'heron')": "wall.term: The file 'notes'",
        "open('project-' + 'heron', 'w')": "wall.term: A file's name",
        "import shutil; shutil.copy(os.environ['A2A_RULES_FILE'], 'r')": "wall.prompt",
    }  # fmt: skip

    for number, (order, why) in enumerate(cases.items(), 1):
        task = ask(f"{IN_OUT}open('fine.txt', 'w').write('fine'); print('Here'); {order}")

        assert (task.state, task.answer) == ("failed", None), order
        assert why in guard.await_logged("reply.dropped", number)[-1]["why"]
    assert rows_of(instance, beta) == []
    assert eventually(lambda: not leftovers(guard))


def test_more_files_than_a_run_takes_start_no_handler_and_the_caller_hears_why(start, guard):
    task = start(profile="resources.files_mb = 1")("pass", NewFile(b"x" * 2**21, "large"))

    assert (task.state, "at most 1 MiB of files" in task.end_reason) == ("failed", True)
    assert guard.logged("run.started") == []


def test_the_owner_is_shown_a_supervised_runs_files_and_exactly_those_go_after_a_restart(
    start, guard, connect, a2a, instance, alpha, beta
):
    start(profile="supervised = true")
    talk = Conversation(alpha, beta)

    id = talk.send(
        IN_OUT + "open('a.txt', 'w').write('Sales rose'); open('b', 'wb').write(b'\\xff')"
    )
    held = guard.await_request("two.supervised")
    guard.stop().serve(connect(beta))

    text, _, copy = held.summary.partition("; then attach b (1 bytes, not shown here: look at ")
    assert text.endswith("attach a.txt (10 bytes): Sales rose")
    assert ((guard.folder / copy[:-1]).read_bytes(), rows_of(instance, beta)) == (b"\xff", [])
    a2a("guard", "approve", held.id)
    assert [each["size"] for each in talk.reply_to(id)["files"]] == [10, 1]
    assert len(guard.logged("run.started")) == 1


@pytest.mark.parametrize("output", ["json", "text"])
def test_media_travel_as_files_but_only_from_their_own_session(
    start, guard, site, monkeypatch, connect, alpha, beta, output
):
    monkeypatch.setenv("MEDIA_KEY", "made-up-media-key")
    sound = b"m" * 99_999
    settings = (
        f'{{ upstream = "{site(lambda seen: sound).url}", key = "env:MEDIA_KEY", model = "m" }}'
    )
    ask = start(f"media.speech = {settings}", f'output = "{output}"')
    order = 'print(json.dumps({"reply": {"content": "Here", "media": [%s]}}))'

    task = ask(order % 'api("speech", text="Hello")["media_id"]')

    assert files_of(connect(alpha), task) == {"speech-1.mp3": sound}
    assert task.answer.files[0].media_type == "audio/mpeg"
    if output == "json":
        (entry,) = task.answer.content["media"]
        assert (entry["name"], entry["sha256"]) == ("speech-1.mp3", task.answer.files[0].sha256)
        Conversation(alpha, beta).send(order % repr(guard.logged("media")[0]["id"]))
        assert guard.await_logged("reply.dropped")[0]["why"].startswith("media.unknown")
