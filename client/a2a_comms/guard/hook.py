"""`a2a-hook`: hands a host's event to the broker, and prints the answer.

It starts before every tool call, so it imports next to nothing and holds no rule. A host lets a
call through when a hook fails, so every failure here becomes a printed refusal.
"""

from __future__ import annotations

import _socket
import json
import os
import signal
import sys

from a2a_comms.guard.hosts import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SECONDS = 5
_MAX_BYTES = 2**20 - 1024
_USAGE = """\
Usage: a2a-hook claude|openclaw [--policy FILE]

Reads one event of the host on stdin, and prints the guard's answer. `a2a guard hooks` prints the
settings that make a host run it."""


class Undecided(Exception):
    """The broker gave no verdict. The message holds a rule's id and a reason."""


def main(arguments: list[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    match [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]:
        case [host] if host in wire.HOSTS:
            policy = None
        case [host, "--policy", policy] if host in wire.HOSTS:
            pass
        case ["-h" | "--help"]:
            print(_USAGE)
            return 0
        case _:
            print(_USAGE, file=sys.stderr)
            return 2  # this exit code makes the host block the call
    event: Any = None
    before = signal.signal(signal.SIGALRM, _give_up)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, SECONDS)
            event = _read_event()
            body = {"host": host, "session": wire.session_of(host, event), "event": event}
            answer = call("POST", "/v1/hook", body, policy)["print"]
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)
    except BaseException as error:
        unforeseen = f"guard.failed: The hook failed ({type(error).__name__})."
        reason = str(error) if isinstance(error, Undecided) else unforeseen
        answer = wire.fallback_answer(host, event, reason)
    if answer is not None:
        print(json.dumps(answer), flush=True)
    if arguments is None:
        os._exit(0)  # skip Python's shutdown, since the host is waiting
    return 0


def call(method: str, path: str, body: object, policy: str | None = None) -> Any:
    """Ask the broker: on the run's own port if this is inside a run, else on the control socket."""
    data = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    # This writes a lone surrogate as the escape that JSON uses for it.
    sent = data.encode(errors="backslashreplace")
    connection, prefix = _connect(policy)
    try:
        head = f"{method} {prefix}{path} HTTP/1.0\r\nContent-Length: {len(sent)}\r\n\r\n"
        connection.sendall(head.encode() + sent)
        received = b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()
    status, _, rest = received.partition(b"\r\n\r\n")
    answer = json.loads(rest)
    if status.split()[1] != b"200":
        raise Undecided(f"{answer['code']}: {answer['error']}")
    return answer


def _connect(policy: str | None) -> tuple[_socket.socket, str]:
    if url := os.environ.get("A2A_GUARD_URL"):
        address, slash, password = url.removeprefix("http://").partition("/")
        host, _, port = address.partition(":")
        advice = "The run's broker does not answer."
        connection = _opened(_socket.AF_INET, lambda s: s.connect((host, int(port))), advice)
        return connection, slash + password
    given = os.path.expanduser(policy or os.environ.get("A2A_GUARD_POLICY") or "guard.toml")  # noqa: PTH111
    file = os.path.abspath(given)  # noqa: PTH100 (pathlib takes longer to load than all the rest)
    folder = file if os.path.isdir(file) else os.path.dirname(file)  # noqa: PTH112, PTH120

    def connect(connection: _socket.socket) -> None:
        here = os.open(".", os.O_RDONLY)
        try:
            os.chdir(f"{folder}/.guard")  # a socket's address has room for about 100 characters
            connection.connect("control.sock")
        finally:
            os.fchdir(here)
            os.close(here)

    advice = f"The guard is not running. Its owner starts it: a2a guard serve --policy {file}"
    return _opened(_socket.AF_UNIX, connect, advice), ""


def _opened(family: int, connect: Callable[[_socket.socket], None], advice: str) -> _socket.socket:
    connection = _socket.socket(family)
    try:
        connect(connection)
    except OSError:
        connection.close()
        raise Undecided(f"guard.absent: {advice}") from None
    return connection


def _read_event() -> dict[str, Any]:
    data = sys.stdin.buffer.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise Undecided("body.too_large: The guard judges no call above 1 MiB. Make it in parts.")
    try:
        event = json.loads(data)
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise Undecided("call.malformed: The hook's input is not a JSON object.")
    return event


def _give_up(*_: object) -> None:
    raise Undecided(f"guard.timeout: The guard gave no verdict within {SECONDS} seconds.")
