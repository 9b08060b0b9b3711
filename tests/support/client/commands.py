"""Ways to run the command and to disturb the network."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from typing import Any, NamedTuple

import httpx

from tests.support.instance import eventually, unique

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


def in_terminal(*arguments: str, typed=None, cues=None, code=0, **env: str) -> str:
    """What a person sees. `typed` is a prompt, and the line to enter once it shows.

    `cues` gives several texts in their order, each with a line to enter or a function to call.
    """
    waiting = [typed] if typed else list((cues or {}).items())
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
                if waiting and waiting[0][0].encode() in screen:
                    action = waiting.pop(0)[1]
                    action() if callable(action) else os.write(ours, f"{action}\n".encode())
        os.close(ours)
    assert process.returncode == code, screen
    return screen.decode().replace("\r\n", "\n")


class Background:
    """A process whose output can be read while it runs."""

    def __init__(self, folder, command, env):
        name = unique("process")
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=out, stderr=err, cwd=folder, env=os.environ | env
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()

    @property
    def out(self) -> str:
        return self._out.read_text()

    @property
    def err(self) -> str:
        return self._err.read_text()

    def says(self, pattern: str) -> re.Match[str]:
        """Wait for this on stderr."""
        return eventually(lambda: re.search(pattern, self.err))

    def wait(self) -> int:
        return self.process.wait(90)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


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
