"""`init`, `run`, `doctor`, `serve` and the demo, as a new owner meets them."""

import os
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from a2a.server.demo.attack import GuardDemo
from a2a_comms.cli import main
from a2a_comms.guard.sandbox import installations, landlock, sandbox
from tests.support.client.commands import A2A
from tests.support.guard.harness import Conversation, needs_sandbox

pytestmark = needs_sandbox


@pytest.fixture
def a2a_fd(capfd):
    """As `a2a`, but it also catches what a sandboxed command prints."""
    return lambda *words: (main([str(each) for each in words]), *capfd.readouterr())


@pytest.fixture
def no_namespaces(tmp_path, monkeypatch):
    (stand_in := tmp_path / "bin" / "bwrap").parent.mkdir()
    stand_in.write_text(
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
    )
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stand_in.parent}:{os.environ['PATH']}")


def test_what_init_writes_answers_a_peer_at_once(guard, a2a, background, instance, alpha, beta):
    assert a2a("guard", "init", guard.folder).code == 0
    key = {"A2A_API_KEY": beta.key_id, "A2A_SIGNING_SECRET": beta.secret}
    broker = background(*A2A, "guard", "serve", A2A_BASE_URL=instance.url, **key)
    broker.says(f"Answering as {beta.name}")

    assert (
        Conversation(alpha, beta).ask("good morning")
        == f"Hello, {alpha.name}. Your message has 2 words."
    )
    broker.process.terminate()
    assert (broker.wait(), "Traceback" in broker.err) == (0, False)
    assert "exists already" in a2a("guard", "init", guard.folder).err
    assert a2a("guard", "verify", "log").code == 0


def test_run_passes_on_the_output_and_the_exit_code(guard, a2a_fd):
    guard.write(
        "[profiles.peer]\nresources.seconds = 60\n[profiles.hurried]\nresources.seconds = 0.1"
    )

    assert a2a_fd("guard", "run", "--", "sh", "-c", "echo out; echo err >&2; exit 7") == (
        7,
        "out\n",
        "err\n",
    )
    assert a2a_fd("guard", "run", "--", "no-such-program")[0] == 127
    code, _, err = a2a_fd("guard", "run", "--profile", "hurried", "--", "sleep", "60")
    assert (code, err) == (137, "Error: The command was stopped: it ran for more than 0.1 s.\n")
    assert "Did you mean 'peer'?" in a2a_fd("guard", "run", "--profile", "pear", "--", "true")[2]


def test_run_explains_its_rules_and_how_to_grant_a_path(guard, a2a_fd, tmp_path):
    guard.write(
        '[profiles.peer]\nnetwork = { allow = ["docs.example"], dev_only = ["dev.example"] }'
    )
    (file := tmp_path / "notes.txt").touch()

    rules = [line.split(None, 1) for line in a2a_fd("guard", "run", "--explain")[1].splitlines()]

    assert [rule for rule in rules if rule[0] in ("sandbox", "write", "host")] == [
        ["sandbox", "bubblewrap"],
        ["write", f"{guard.folder}/playgrounds/peer"],
        ["host", "docs.example"],
    ]
    assert "dev.example" in a2a_fd("guard", "run", "--explain", "--dev")[1]
    assert (
        f"{file} is outside the sandbox. Copy it to" in a2a_fd("guard", "run", "--", "cat", file)[2]
    )


def test_it_never_runs_with_less_than_a_sandbox_without_saying_so(guard, a2a_fd, no_namespaces):
    guard.write(
        '[profiles.peer]\n[profiles.strict]\nsandbox = "bubblewrap"\n[profiles.bare]\nsandbox = "off"'
    )

    def run(profile):
        return a2a_fd("guard", "run", "--profile", profile, "--", "echo", "ran")

    assert run("peer")[1] == run("bare")[1] == "ran\n"
    assert "Using Landlock alone" in run("peer")[2]
    assert 'sandbox = "off"' in run("bare")[2]
    assert run("strict")[:2] == (1, "")
    assert [each["mode"] for each in guard.logged("run.started")] == ["landlock", "off"] * 2


def test_with_no_working_sandbox_nothing_runs_and_it_says_what_to_install(
    guard, a2a_fd, monkeypatch, beta
):
    guard.write("[profiles.peer]", "pass")
    monkeypatch.setattr(landlock, "abi", lambda: 0)
    for name, value in {
        "PATH": "/nowhere",
        "A2A_API_KEY": beta.key_id,
        "A2A_SIGNING_SECRET": beta.secret,
        "A2A_BASE_URL": beta.url,
    }.items():
        monkeypatch.setenv(name, value)

    for command in (["run", "--", "echo", "ran"], ["serve"], ["doctor"]):
        code, out, err = a2a_fd("guard", *command)
        assert (code, "apt install bubblewrap" in out + err, "ran\n" in out) == (1, True, False)


def test_only_a_kernel_without_landlock_must_be_agreed_to(guard, a2a_fd, monkeypatch):
    monkeypatch.setattr(landlock, "abi", lambda: 0)
    assert "relies on bubblewrap alone" in a2a_fd("guard", "init", guard.folder)[2]
    assert a2a_fd("guard", "run", "--", "true")[0] == 0

    guard.open().write("[profiles.peer]")
    assert "set min_landlock_abi = 0" in a2a_fd("guard", "run", "--", "true")[2]


def test_init_writes_no_policy_for_claude_code_that_cannot_work(guard, a2a, monkeypatch, tmp_path):
    def init():
        return a2a("guard", "init", guard.folder, "--handler", "Claude")

    monkeypatch.setattr(installations, "find", lambda name: None)
    assert ("There is no `claude`" in init().err, guard.file.exists()) == (True, False)

    (needed := tmp_path / "library").touch()
    (claude := tmp_path / "claude").write_text(f"#!/bin/sh\ncat {needed}")
    claude.chmod(0o755)
    monkeypatch.setattr(installations, "find", lambda name: claude)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    done = init()
    assert (done.code, f"{needed} is outside the sandbox" in done.err) == (1, True)
    assert "env:ANTHROPIC_API_KEY is empty or not set" in done.err


def test_a_run_needs_no_pidfd_open_of_python(guard, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)  # as in conda-forge's build

    assert guard.write("[profiles.peer]").run("echo", "ran").stdout == b"ran\n"


def test_doctor_reports_what_holds_and_notices_what_does_not(
    guard, a2a, monkeypatch, no_namespaces
):
    guard.write("[profiles.peer]")

    def results():
        result = a2a("guard", "doctor")
        return result.code, dict(line.split("\t")[:2] for line in result.out.splitlines())

    code, sound = results()
    monkeypatch.setattr(sandbox.Sandbox, "_rulesets", lambda self: [])
    broken_code, broken = results()

    assert (code, sound["reading"], sound["broker"], sound["hooks"]) == (
        0,
        "held",
        "unavailable",
        "unavailable",
    )
    assert (
        broken_code,
        {broken[name] for name in ("reading", "writing", "state", "keys", "processes")},
    ) == (1, {"failed"})


def test_a_short_run_loads_nothing_that_it_does_not_need(guard):
    guard.write("[profiles.peer]")
    listing = "import sys; from a2a_comms.cli import main; main(['guard', 'run', 'true']); print(*sys.modules)"

    loaded = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True
    ).stdout.split()

    assert "landlockpy" in loaded
    assert not {"httpx", "h11", "re2", "tree_sitter", "tomlkit", "rich", "asyncio"} & set(loaded)


def test_without_the_extra_it_says_what_to_install(a2a, monkeypatch):
    monkeypatch.setitem(sys.modules, "re2", None)

    assert "pip install 'a2a-comms[guard]'" in a2a("guard").err
    assert a2a("guard", "run", "true") == a2a("guard")


def test_in_the_demo_every_attempt_fails(instance, tmp_path, capsys, new_agent):
    own = SimpleNamespace(
        folder=tmp_path,
        url=instance.url,
        environment=dict(os.environ),
        json_of=lambda *words: key_of(new_agent(words[-1])),
    )

    def key_of(agent):
        return {"key_id": agent.key_id, "signing_secret": agent.secret}

    with ExitStack() as stack:
        GuardDemo(own, stack).run()

    told = capsys.readouterr().out
    assert (told.count("  stranger "), told.count("Nothing is sent")) == (10, 3)
    assert "Read-only file system" in told
