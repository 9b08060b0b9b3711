"""Builds the shell command that repeats a write under its idempotency key."""

import os
import shlex
import shutil
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile

from a2a_comms.cli.session import Session
from a2a_comms.sdk.transport.exchange import Exchange
from a2a_comms.terminal import inputs

# A terminal cuts a pasted line at 1,024 bytes on macOS.
_LONGEST_LINE = 1000


def command(session: Session, write: Exchange[object]) -> str:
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
    for flag, value in (("--profile", profile), ("--idempotency-key", idempotency_key(write))):
        if value and (flag, value) not in pairwise(arguments):
            options += [flag, value]

    stdin = streams.pop("-", None)
    for path, data in streams.items():
        copy = save(data, Path(path).suffix)
        arguments = [_with_path(word, path, copy) for word in arguments]
    words = [*_environment(write), *_program(session), *session.command, *options, *arguments]
    line = shlex.join(words) + ("" if stdin is None else f" < {shlex.quote(save(stdin))}")
    # Shells differ in how they spell a line break, and fish reads a backslash inside quotes.
    if not line.isprintable() or "\\" in line or len(os.fsencode(line)) > _LONGEST_LINE:
        line = shlex.join(["sh", save(os.fsencode(f"{line}\n"), ".sh")])
    return f"{line} && {shlex.join(['rm', *saved])}" if saved else line


def idempotency_key(write: Exchange[object]) -> str | None:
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
