"""`a2a-hook`: hands a host's event to the broker, and prints the answer.

It starts before every tool call, so it imports next to nothing and holds no rule. A host lets a
call through when a hook fails, so every failure here becomes a printed refusal.
"""

from __future__ import annotations

import _socket
import _thread
import json
import os
import sys

from a2a_comms.guard.hosts import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SECONDS = 5
_MAX_BYTES = 2**20 - 1024
_USAGE = """\
Usage: a2a-hook claude|openclaw [--policy FILE] [--part NUMBER]

Reads one event of the host on stdin, and prints the guard's answer. `a2a guard hooks` prints the
settings that make a host run it."""


class Undecided(Exception):
    """The broker gave no verdict. The message holds a rule's id and a reason."""


def main(arguments: list[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    if words in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    if not (parsed := _parse(words)):
        print(_USAGE, file=sys.stderr)
        return 2  # this exit code makes the host block the call
    host, policy, part = parsed
    event: dict[str, Any] = {}

    def ask() -> Any:
        event.update(_read_event())
        body = {"host": host, "session": wire.session_of(host, event), "event": event, "part": part}
        return call("POST", "/v1/hook", body, policy)["print"]

    try:
        answer = _in_time(ask)
    except BaseException as error:
        unforeseen = f"guard.failed: The hook failed ({type(error).__name__})."
        reason = str(error) if isinstance(error, Undecided) else unforeseen
        answer = wire.fallback_answer(host, event, reason, part)
    if answer is not None:
        print(json.dumps(answer), flush=True)
    if arguments is None:
        os._exit(0)  # skip Python's shutdown, since the host is waiting
    return 0


def _parse(words: list[str]) -> tuple[str, str | None, int] | None:
    """Return the host, the policy and the part, or None if the arguments are wrong."""
    parts = [
        part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])
    ]
    if len(parts) % 2 == 0 or parts[0] not in wire.HOSTS:
        return None
    options = dict(zip(parts[1::2], parts[2::2], strict=True))
    policy, part = options.pop("--policy", None), options.pop("--part", "1")
    return (parts[0], policy, int(part)) if part.isdecimal() and not options else None


def _in_time(work: Callable[[], Any]) -> Any:
    """Return what `work` does, or give up on it. Unlike an alarm, a thread works on any system."""
    results: list[Any] = []
    errors: list[BaseException] = []
    running = _thread.allocate_lock()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        running.release()

    running.acquire()
    _thread.start_new_thread(run, ())
    if not running.acquire(timeout=SECONDS):
        raise Undecided(f"guard.timeout: The guard gave no verdict within {SECONDS} seconds.")
    if errors:
        raise errors[0]
    return results[0]


def call(method: str, path: str, body: object, policy: str | None = None) -> Any:
    """Ask the broker: inside a run and without `policy` on its port, else on the control socket."""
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
    # A stated policy comes first, since a project can set variables for its host.
    if not policy and (url := os.environ.get("A2A_GUARD_URL")):
        address, slash, password = url.removeprefix("http://").partition("/")
        host, _, port = address.partition(":")
        advice = "The run's broker does not answer."
        connection = _opened(_socket.AF_INET, lambda s: s.connect((host, int(port))), advice)
        return connection, slash + password
    if not (hasattr(_socket, "AF_UNIX") and hasattr(os, "fchdir")):
        raise Undecided(
            "guard.absent: The guard needs Unix sockets, which this system lacks. On Windows, run "
            "the guard and its host in WSL."
        )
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
