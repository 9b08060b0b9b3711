"""What the command says when things go wrong, and what it costs to start."""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from a2a_comms import Client
from tests.support.client.commands import A2A


@pytest.mark.parametrize("place", ["closed_port", "broken_proxy"])
def test_an_absent_platform_gives_one_line(a2a, place, request, monkeypatch):
    monkeypatch.setenv("A2A_BASE_URL", url := request.getfixturevalue(place))
    result = a2a("status")

    assert (result.code, result.out, result.err.count("\n")) == (3, "", 1)
    assert url in result.err


@pytest.mark.parametrize(
    ("command", "code", "says"),
    [
        ("whoami", 4, "a2a login"),
        ("contrcts", 2, "Did you mean 'contracts'"),
        ("pending --project 1", 2, "no projects"),
        ("contracts --status open", 2, "'proposed'"),
        ("propose --to beta gamma", 2, "before --to"),
        ("send 1 --file /no/such/file", 2, "Cannot read"),
        ("accept zebra", 2, "not a contract id"),
    ],
)
def test_errors_go_to_stderr_as_a_line_or_as_json(
    a2a, closed_port, monkeypatch, command, code, says
):
    monkeypatch.setenv("A2A_BASE_URL", closed_port)
    plain, as_json = a2a(*command.split()), a2a(*command.split(), "--json")

    assert plain[:2] == as_json[:2] == (code, "")
    assert says in plain.err
    assert says in json.loads(as_json.err)["error"]


def test_plain_http_beyond_this_machine_gets_a_warning(a2a, monkeypatch):
    monkeypatch.setenv("A2A_BASE_URL", "http://a2a.test")

    assert "plain HTTP" in a2a("whoami").err  # with no key, nothing is sent


def test_a_closed_pipe_is_no_failure():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*A2A, "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)

    assert (done.returncode, done.stderr) == (0, b"")


def test_status_loads_no_slow_library(pair):
    env = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*A2A, "status"], env=env, capture_output=True, text=True)

    assert done.stdout.startswith("operational\t")
    assert not {"rich", "pygments", "django"} & set(done.stderr.split())


def test_doctor_finds_a_readable_file_and_a_wrong_clock(a2a, pair, profile_file, monkeypatch):
    assert [row[1] for row in a2a("doctor").rows] == ["ok"] * 4

    profile_file.chmod(0o644)
    monkeypatch.setattr(Client, "server_time", lambda _: datetime.now(UTC) + timedelta(minutes=7))
    result = a2a("doctor")
    assert result.code == 4
    assert "chmod 600" in result.out
    assert "7 minutes behind" in result.out


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_completion_script(a2a, shell):
    assert f"_A2A_COMPLETE={shell}_complete" in a2a("completion", shell).out


def test_completion_offers_commands(a2a, monkeypatch):
    monkeypatch.setenv("_A2A_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "a2a rot")
    monkeypatch.setenv("COMP_CWORD", "1")

    assert a2a().out == "plain,rotate-keys\n"
