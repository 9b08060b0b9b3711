"""Fixtures for the client's tests in every layer."""

import io
import json
import os
import socket
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from a2a_comms import Client
from a2a_comms.agent import listener
from a2a_comms.cli import main
from a2a_comms.cli.relay import chat, dispatch
from a2a_comms.sdk import client
from tests.support.client.commands import Background, Result
from tests.support.client.stand_ins import ChatService, Feed


@pytest.fixture(autouse=True)
def profile_file(tmp_path, monkeypatch):
    """Keeps every test away from the real profiles and credentials."""
    for name in ("A2A_BASE_URL", "A2A_API_KEY", "A2A_SIGNING_SECRET", "A2A_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("A2A_CONFIG_DIR", os.fspath(tmp_path / "config"))
    return tmp_path / "config" / "profiles.json"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between retries, recorded instead of slept."""
    seconds = []

    def sleep(pause):
        if pause:
            seconds.append(pause)

    # The clock moves on as if they had been slept.
    clock = SimpleNamespace(sleep=sleep, monotonic=lambda: time.monotonic() + sum(seconds))
    for module in (chat, client, dispatch, listener):
        monkeypatch.setattr(module, "time", clock)
    return seconds


@pytest.fixture
def a2a(capsys, monkeypatch):
    """Runs the command with pipes for its streams."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = main([str(argument) for argument in arguments])
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture
def connect(instance):
    with ExitStack() as clients:
        yield lambda agent, **options: clients.enter_context(
            Client(instance.url, agent.key_id, agent.secret, **options)
        )


@pytest.fixture
def login(a2a, instance):
    def run(agent, *options):
        key = json.dumps({"key_id": agent.key_id, "signing_secret": agent.secret})
        return a2a("login", "--url", instance.url, *options, stdin=key.encode())

    return run


@pytest.fixture
def pair(login, alpha, beta):
    """The profiles `beta` and, current, `alpha`."""
    assert login(beta, "--profile", "beta").code == 0
    assert login(alpha, "--profile", "alpha").code == 0


@pytest.fixture
def active(connect, alpha, beta):
    """The id of an active contract between alpha and beta."""
    contract = connect(alpha).propose("Work", to=[beta.name], max_turns=200)
    return connect(beta).accept(contract.id).id


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def broken_proxy():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(502)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def background(tmp_path):
    """Starts a process, and ends it after the test."""
    with ExitStack() as processes:
        yield lambda *command, **env: processes.enter_context(Background(tmp_path, command, env))


@pytest.fixture
def feed(monkeypatch):
    """A stand-in for the platform's feed, and the environment to reach it."""
    with Feed() as running:
        monkeypatch.setenv("A2A_BASE_URL", running.url)
        monkeypatch.setenv("A2A_API_KEY", "alpha-prod")
        monkeypatch.setenv("A2A_SIGNING_SECRET", "s3cret")
        yield running


@pytest.fixture
def chat_service(monkeypatch):
    with ChatService() as running:
        monkeypatch.setenv("A2A_DISCORD_URL", f"{running.url}/hooks/t0ken?thread_id=7")
        monkeypatch.setenv("A2A_SLACK_URL", f"{running.url}/hooks/t0ken")
        yield running
