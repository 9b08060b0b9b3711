"""Replaying requests that were signed in advance."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

from tests.support.programs.tools import path_with

CONNECTIONS = 16
MAX_PER_SECOND = 8_000  # a slice that uses up its requests ends early, and is still measured
SCRIPT = Path(__file__).with_name("replay.lua")


@dataclass
class Slice:
    seconds: float
    done: int
    p50: float
    p99: float
    refused: int = 0

    @property
    def rate(self):
        return self.done / self.seconds


def paired(ours, theirs, figure="rate"):
    """The median ratio of slices that ran next to each other."""
    pairs = zip(ours, theirs, strict=True)
    return median(getattr(one, figure) / getattr(other, figure) for one, other in pairs)


def middle(slices, figure="rate"):
    return median(getattr(each, figure) for each in slices)


def raw(method, target, headers, body=b""):
    lines = [f"{method} {target} HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}"]
    lines += ["Content-Type: application/json", *(f"{n}: {v}" for n, v in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + body


@contextmanager
def prepared(url, requests, seconds, *, connections=CONNECTIONS, most=None, pause=0, expected=None):
    """A function that runs the slice. Only the `expected` refusal may occur; a 503 is honoured."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"\0".join(islice(requests, (most or int(seconds * MAX_PER_SECOND)) + 1)))
        file.flush()
        flags = ["-t1", f"-c{connections}", f"-d{int(seconds) + 60}s", "--timeout=30s"]
        arguments = map(str, [file.name, seconds, pause, expected == 503])
        command = ["wrk", *flags, "-s", SCRIPT, url, "--", *arguments]
        environment = os.environ | {"PATH": path_with("wrk")}

        def run():
            output = subprocess.run(command, env=environment, check=True, capture_output=True)
            said = json.loads(output.stdout.splitlines()[-1])
            statuses = said["statuses"]
            done = statuses.pop("200", 0) + statuses.pop("201", 0)
            refused = statuses.pop(str(expected), 0)
            assert (statuses, said["broken"]) == ({}, 0), said
            return Slice(said["seconds"], done, said["p50"], said["p99"], refused)

        yield run


def replay(*arguments, **options):
    with prepared(*arguments, **options) as run:
        return run()
