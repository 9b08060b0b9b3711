"""What the command says when things go wrong, and what it costs to start."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from a2a_comms import Client
from tests.support.client.commands import A2A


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
