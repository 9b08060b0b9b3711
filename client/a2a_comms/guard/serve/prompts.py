"""Asks the owner about a request on this machine: in the terminal, or in a desktop menu."""

import os
import select
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from a2a_comms import safe_text
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import TERMINAL
from a2a_comms.guard.serve.duties import Duty
from a2a_comms.guard.state.choices import Choice, choices_of, own_words
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.protocol.errors import os_error_as

_POLL_SECONDS = 0.25
_MAX_MENU_LENGTH = 300
_MAX_TYPED = 4096
_KEYS = {"yes": "y", "no": "n", "always": "a"}


def ask_now(broker: Broker, id: str, *, whatever_via: bool = False) -> None:
    """Put one request to the owner, for a command that waits for the answer."""
    for prompt in (_prompt if whatever_via else in_terminal, in_menu):
        if (request := broker.requests.get(id)).status == Status.OPEN:
            prompt(broker, request)


def duties() -> list[Duty]:
    return [Duty(partial(_ask_new, each, set()), _POLL_SECONDS) for each in (in_terminal, in_menu)]


def in_terminal(broker: Broker, request: Request) -> None:
    if broker.policy.ask.via == TERMINAL:
        _prompt(broker, request)


def _prompt(broker: Broker, request: Request) -> None:
    if not _has_terminal():
        return
    import termios

    choices = {each.key: each for each in choices_of(request)}
    menu = "  ".join(f"[{each.key}] {each.label}" for each in choices.values())
    first, *rest = safe_text.lines(request.summary)
    # The bar keeps a peer's or a handler's lines from passing for the guard's own.
    quoted = [f"Request {request.id}: {first}", *(f"  | {line}" for line in rest)]
    lines = ["", *quoted, f"  {request.reason}", f"  {menu}"]
    # Discard earlier input, so that it is not taken as the answer.
    termios.tcflush(0, termios.TCIFLUSH)
    _write("\n".join(map(safe_text.one_line, lines)) + "\nYour answer, or Enter for later: ")
    while _is_open(broker, request):
        if select.select([0], [], [], _POLL_SECONDS)[0]:
            if not (typed := os.read(0, _MAX_TYPED).decode(errors="replace").strip()):
                return
            if request.is_question:
                choice = choices.get(typed, own_words(typed))
            else:
                choice = choices.get(_KEYS.get(typed.lower(), typed.lower()))
            if choice:
                _answer(broker, request, choice, TERMINAL)
                return
            _write(f"Type {', '.join(choices)}, or Enter: ")
    status = broker.requests.get(request.id).status
    _write(
        "\n" if status == Status.OPEN else f"\nRequest {request.id} no longer waits: {status}.\n"
    )


def in_menu(broker: Broker, request: Request) -> None:
    if not (command := broker.policy.ask.command):
        return
    what = safe_text.one_line(request.summary[:_MAX_MENU_LENGTH])
    if (unseen := len(request.summary) - _MAX_MENU_LENGTH) > 0:
        what = f"({unseen} more characters are in `a2a guard requests`) {what}"
    choices = {f"{safe_text.one_line(c.label)}: {what}": c for c in choices_of(request)}
    with os_error_as(GuardError, "Cannot start ask.command"):
        menu = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=broker.policy.places.folder
        )
    with menu:
        lines: bytes | None = "".join(f"{line}\n" for line in choices).encode()
        while _is_open(broker, request):
            try:
                picked = menu.communicate(lines, _POLL_SECONDS)[0].decode(errors="replace").strip()
            except subprocess.TimeoutExpired:
                lines = None
                continue
            typed = own_words(picked) if request.is_question else None
            if choice := {line.strip(): c for line, c in choices.items()}.get(picked, typed):
                _answer(broker, request, choice, "menu")
            return
        menu.kill()


def _ask_new(prompt: Callable[[Broker, Request], None], seen: set[str], broker: Broker) -> None:
    waiting = broker.requests.open()
    seen.intersection_update(each.id for each in waiting)
    for request in waiting:
        if request.id not in seen and _is_open(broker, request):
            seen.add(request.id)
            prompt(broker, request)


def _answer(broker: Broker, request: Request, choice: Choice, by: str) -> None:
    with suppress(GuardError):  # it was answered elsewhere a moment before
        broker.requests.answer(
            request.id, choice.status, by, always=choice.always, words=choice.words
        )


def _is_open(broker: Broker, request: Request) -> bool:
    return not broker.stopping.is_set() and broker.requests.get(request.id).status == Status.OPEN


def _has_terminal() -> bool:
    """Return whether we run in a terminal's foreground. A read from the background stops us."""
    try:
        return os.isatty(2) and os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return os.isatty(2) and os.isatty(0)  # it is not our controlling terminal


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
