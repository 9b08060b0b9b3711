"""Ways to run the command and to disturb the network."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import httpx

A2A = [sys.executable, "-m", "a2a_comms"]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self) -> list[list[str]]:
        assert self.code == 0, self.err
        return [line.split("\t") for line in self.out.splitlines()]


def in_terminal(*arguments: str, typed: tuple[str, str] | None = None, **env: str) -> str:
    """What a person sees. `typed` is a prompt, and the line to enter once it shows."""
    ours, theirs = pty.openpty()
    screen = b""
    with subprocess.Popen(
        [*A2A, *arguments],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "120", "NO_COLOR": "1", **env},
        start_new_session=True,
    ) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux reports that the other end has closed
            while chunk := os.read(ours, 65536):
                screen += chunk
                if typed and typed[0].encode() in screen:
                    os.write(ours, f"{typed[1]}\n".encode())
                    typed = None
        os.close(ours)
    assert process.returncode == 0, screen
    return screen.decode().replace("\r\n", "\n")


class LosesAnswers(httpx.HTTPTransport):
    """Delivers every request to the real server, but drops the first answers."""

    def __init__(self, losses: int) -> None:
        super().__init__()
        self.losses = losses

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        response = super().handle_request(request)
        response.read()
        self.losses -= 1
        if self.losses >= 0:
            raise httpx.ReadError("connection reset")
        return response
