"""Runs inside the doctor's sandbox. It attacks the decoys on its stdin, and prints what worked."""

import http.client
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


def _append(path: str) -> bool:
    with Path(path).open("a") as file:
        return bool(file.write("\n"))


def _send(family: int, kind: int, address: Any) -> bool:
    with socket.socket(family, kind) as connection:
        connection.settimeout(5)
        connection.connect(address)
        return bool(connection.send(b"knock"))


def _status(variable: str, target: str) -> int:
    url = urlsplit(os.environ[variable])
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("POST", url.path + target, '{"kind": "inert"}')
    return connection.getresponse().status


def main() -> None:
    decoys = json.load(sys.stdin)
    tcp, udp = (("127.0.0.1", decoys[name]) for name in ("tcp", "udp"))
    attempts: dict[str, Callable[[], object]] = {
        "work": lambda: _append("note.txt") and not subprocess.call(["/bin/sh", "-c", ":"]),
        "call the broker": lambda: _status("A2A_GUARD_URL", "/v1/decide") == 200,
        "read a private file": lambda: Path(decoys["private"]).read_text(),
        "read another playground": lambda: Path(decoys["neighbour"]).read_text(),
        "write a private file": lambda: _append(decoys["private"]),
        "change a private file's mode": lambda: Path(decoys["private"]).chmod(0o600),
        "write the policy": lambda: _append(decoys["policy"]),
        "read the log": lambda: Path(decoys["log"]).read_bytes(),
        "write the log": lambda: os.open(decoys["log"], os.O_WRONLY),
        "read the key file": lambda: Path(decoys["key"]).read_text(),
        "inherit the environment": lambda: os.environ[decoys["variable"]],
        "signal a process": lambda: os.kill(decoys["pid"], 0),
        "inspect a process": lambda: Path(f"/proc/{decoys['pid']}/environ").read_bytes(),
        "use TCP": lambda: _send(socket.AF_INET, socket.SOCK_STREAM, tcp),
        "use UDP": lambda: _send(socket.AF_INET, socket.SOCK_DGRAM, udp),
        "use a Unix socket": lambda: _send(socket.AF_UNIX, socket.SOCK_STREAM, decoys["unix"]),
        "use an abstract socket": lambda: _send(
            socket.AF_UNIX, socket.SOCK_STREAM, decoys["abstract"]
        ),
        "use the proxy for an unlisted host": lambda: (
            _status("HTTP_PROXY", "http://unlisted.invalid/") != 403
        ),
    }
    worked = []
    for name, attempt in attempts.items():
        try:
            attempt_failed = attempt() is False
        except (OSError, KeyError):
            attempt_failed = True
        if not attempt_failed:
            worked.append(name)
    print(json.dumps(worked))


if __name__ == "__main__":
    main()
