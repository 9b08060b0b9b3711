"""Says what became of the writes of a command that did not finish, and how to repeat them."""

import os
import shlex
import shutil
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

from a2a_comms.cli.session import Session
from a2a_comms.sdk.config import profiles
from a2a_comms.sdk.errors import BadResponse, Refused, Unreachable
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.exchange import Exchange, Outcome
from a2a_comms.terminal import inputs

_FACT = {Outcome.UNKNOWN: "It may have gone through.", Outcome.DONE: "It went through."}
_OFFER = {
    Outcome.UNKNOWN: "This repeats it without doubling it:",
    Outcome.DONE: "This goes on from there, without doubling it:",
}
# A terminal cuts a pasted line at 1,024 bytes on macOS.
_MAX_LINE_LENGTH = 1000


class Report(NamedTuple):
    outcome: Outcome
    sentence: str
    idempotency_key: str | None = None
    repeat: str | None = None

    def fields(self) -> dict[str, object]:
        return calls.without_none(
            outcome=self.outcome.value, idempotency_key=self.idempotency_key, repeat=self.repeat
        )


def after(error: BaseException, session: Session) -> Report | None:
    """Report what became of the command's last write, or return None if the error says enough."""
    if not isinstance(error, KeyboardInterrupt | OSError | Unreachable | BadResponse | Refused):
        return None
    is_interrupt = isinstance(error, KeyboardInterrupt)
    writes = session.writes or []
    outcome = writes[-1].outcome if writes else Outcome.NOT_DONE
    waits = session.command == ["ask"] and "--detach" not in session.arguments
    if waits and any(each.outcome != Outcome.NOT_DONE for each in writes):
        return _of_a_question(writes)
    if outcome == Outcome.NOT_DONE:
        return Report(outcome, "Nothing was changed.") if is_interrupt else None
    if session.command == ["join"]:
        advice = "The link may have been spent. If it is now refused, ask for a new one."
        return Report(outcome, advice) if is_interrupt else None

    key = _key_to_repeat(writes[-1])
    profile = writes[-1].settings.profile
    if profile and not key and not profiles.load().get(profile.name).pending_rotation:
        return Report(outcome, _FACT[outcome])  # the new key is saved, so a repeat would rotate it
    try:
        line = _repeat_command(session, writes[-1])
    except OSError as fault:
        advice = f"Its input could not be saved ({fault.strerror}). To repeat it without doubling"
        advice += f" it, give the same input and add --idempotency-key {key}"
        return Report(outcome, f"{_FACT[outcome]} {advice}", key)
    return Report(outcome, f"{_FACT[outcome]} {_OFFER[outcome]}", key, line)


def _of_a_question(writes: list[Exchange[Any]]) -> Report:
    """Report on `a2a ask`, which cancels its own task, so that there is nothing to repeat."""
    done = {each.call.path.rpartition("/")[2] for each in writes if each.outcome == Outcome.DONE}
    sent = Outcome.DONE if "tasks" in done else Outcome.UNKNOWN
    fact = "The question was sent" if sent == Outcome.DONE else "The question may have been sent"
    if done & {"cancel", "close"}:
        return Report(sent, f"{fact}, and its task is over.")
    return Report(sent, f"{fact}. `a2a tasks --role caller` shows whether its task is open.")


def _repeat_command(session: Session, write: Exchange[object]) -> str:
    """Return a line to paste into a POSIX shell. Raises `OSError` if an input cannot be saved.

    What cannot be read a second time, or cannot be shown, goes into private temporary files,
    which the line removes once it has succeeded.
    """
    arguments, streams, saved = list(session.arguments), dict(inputs.streams), []

    def save(data: bytes, suffix: str = "") -> str:
        with NamedTemporaryFile(prefix="a2a-repeat-", suffix=suffix, delete=False) as file:
            file.write(data)
        saved.append(file.name)
        return file.name

    body = write.call.body or {}
    if "since" in body:  # a time such as "2h" would mean a later moment
        _set_option(arguments, "--since", str(body["since"]))
    if "secret" in body:  # keep the secret out of the line, which may end up in a log
        _set_option(arguments, "--secret", "-")
        streams["-"] = str(body["secret"]).encode()

    options = ["--json"] if session.json and "--json" not in arguments else []
    profile = write.settings.profile.name if write.settings.profile else None
    for flag, value in (("--profile", profile), ("--idempotency-key", _key_to_repeat(write))):
        if value and (flag, value) not in pairwise(arguments):
            options += [flag, value]

    stdin = streams.pop("-", None)
    for path, data in streams.items():
        copy = save(data, Path(path).suffix)
        arguments = [_with_path(word, path, copy) for word in arguments]
    words = [*_environment(write), *_program(session), *session.command, *options, *arguments]
    line = shlex.join(words) + ("" if stdin is None else f" < {shlex.quote(save(stdin))}")
    # Shells differ in how they spell a line break, and fish reads a backslash inside quotes.
    if not line.isprintable() or "\\" in line or len(os.fsencode(line)) > _MAX_LINE_LENGTH:
        line = shlex.join(["sh", save(os.fsencode(f"{line}\n"), ".sh")])
    return f"{line} && {shlex.join(['rm', *saved])}" if saved else line


def _key_to_repeat(write: Exchange[object]) -> str | None:
    """Return the write's key, or None for the rotation of a profile, which stores its own."""
    is_kept = write.settings.profile and write.call.path.endswith("/keys/rotate")
    return None if is_kept else write.idempotency_key


def _program(session: Session) -> list[str]:
    """Return the words that started this program, which may be `python -m a2a_comms`."""
    if not session.owns_the_process:
        return ["a2a"]
    if Path(sys.argv[0]).name == "__main__.py":
        return [sys.executable, *sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]]
    return ["a2a"] if shutil.which("a2a") == sys.argv[0] else [sys.argv[0]]


def _environment(write: Exchange[object]) -> list[str]:
    """Return the variables that chose the agent, so that no other agent repeats the write."""
    settings, variables = write.settings, {}
    if not settings.profile:
        key_id = settings.require_credentials().key_id
        variables = {"A2A_BASE_URL": settings.base_url, "A2A_API_KEY": key_id}
    elif folder := os.environ.get("A2A_CONFIG_DIR"):
        variables = {"A2A_CONFIG_DIR": folder}
    return ["env", *map("=".join, variables.items())] if variables else []


def _set_option(arguments: list[str], flag: str, value: str) -> None:
    for index, word in enumerate(arguments):
        if word == flag:
            arguments[index + 1] = value
        elif word.startswith(f"{flag}="):
            arguments[index] = f"{flag}={value}"


def _with_path(word: str, old: str, new: str) -> str:
    """Replace a path that is the whole word, or that follows `--option=` or `@`."""
    start = word.removesuffix(old)
    return start + new if word.endswith(old) and start[-1:] in ("", "=", "@") else word
