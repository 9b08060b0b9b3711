"""Answers each request with one run of the user's command, for `a2a serve`."""

import io
import re
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any, cast

import click

from a2a_comms import safe_text
from a2a_comms.agent.answers import Question, Reply
from a2a_comms.agent.current_task import CurrentTask, current_task
from a2a_comms.agent.work import Work
from a2a_comms.cli import ids, shell
from a2a_comms.cli.failures import NEEDS_INPUT
from a2a_comms.cli.program_folders import Folders, folders_for
from a2a_comms.cli.program_usage import UsageFile
from a2a_comms.guard.outgoing import SecretRefused
from a2a_comms.protocol import decoding, parts
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk import lineage
from a2a_comms.sdk.files.sources import OpenFile
from a2a_comms.sdk.models import Message
from a2a_comms.sdk.transport import handlers
from a2a_comms.terminal import inputs, output

_POLL_SECONDS = 0.1
_MAX_LINE_LENGTH = 4096
_PERCENT = re.compile(r"(100|[0-9]{1,2})(?:[.,]([0-9]+))?\s?%(?:[\s:]+|$)")


class ProgramFailed(A2AError):
    """The run gave no answer. The owner's log gets the message, and the caller does not."""

    code = "PROGRAM_FAILED"


class _RunClock:
    """Times a run, and lets other runs start while it waits for its owner or for another task.

    The command waits in another process. The platform tells of a wait for the owner, which also
    stops the clock, and the SDK in the command tells of a wait for a task.
    """

    def __init__(self, seconds: float, folders: Folders) -> None:
        self._work, self._folders = _running_work(), folders
        self._seconds_left, self._awaits_owner, self._is_aside = seconds, False, False
        self._aside = ExitStack()
        self._ticked_at = time.monotonic()
        if self._work.lease:
            self._work.lease.renew_often()

    def is_up(self) -> bool:
        now, lease = time.monotonic(), self._work.lease
        self._seconds_left -= 0 if self._awaits_owner else now - self._ticked_at
        self._ticked_at, self._awaits_owner = now, bool(lease and lease.awaits_owner)
        was_aside, self._is_aside = self._is_aside, self._awaits_owner or self._folders.has_waits()
        if not self._is_aside:
            self._aside.close()
        elif not was_aside:
            self._aside.enter_context(self._work.without_place())
        return self._seconds_left < 0

    def close(self) -> None:
        self._aside.close()


@dataclass
class ProgramAgent:
    command: str
    environment: Mapping[str, str]
    timeout: float
    #: Raises `SecretRefused` for what may not be sent.
    check: Callable[[object, Sequence[OpenFile]], None]
    reports_progress: bool
    asks_questions: bool
    only_text: bool
    _running: set[shell.Process] = field(default_factory=set)

    def answer(self, message: Message) -> Reply | Question:
        with folders_for(_running_work()) as folders:
            code, printed = self._run(message, current_task(), folders)
            is_question = self.asks_questions and code == NEEDS_INPUT
            if code and not is_question:
                raise ProgramFailed(shell.describe_exit(code))
            content, files = as_content(printed, only_text=self.only_text), folders.answer_files()
            self.check(content, files)
        if not is_question:
            return Reply(content, files)
        if content is None and not files:
            raise ProgramFailed(f"The command exited with {code}, but printed no question.")
        return Question(content, files)

    def stop(self) -> None:
        """End the runs that are left. That of a plain message has no task to tell it to stop."""
        for process in self._running.copy():
            shell.stop(process)

    def _run(
        self, message: Message, task: CurrentTask | None, folders: Folders
    ) -> tuple[int, bytes]:
        # With a file as its stdin, the command can read as much or as little as it likes.
        with TemporaryFile() as request:
            request.write(_as_input(message))
            request.seek(0)
            env, pipe = self._environment_for(message, task, folders), subprocess.PIPE
            # The usage is read last, since a run that fails or is stopped has used something too.
            with (
                closing(UsageFile(folders.usage, _running_work())) as usage,
                closing(_RunClock(self.timeout, folders)) as clock,
                shell.running(self.command, env, request, pipe, pipe) as process,
            ):
                self._running.add(process)
                try:
                    return self._collect(process, message, task, usage, clock)
                finally:
                    self._running.discard(process)

    def _collect(
        self,
        process: shell.Process,
        message: Message,
        task: CurrentTask | None,
        usage: UsageFile,
        clock: _RunClock,
    ) -> tuple[int, bytes]:
        printed: list[bytes] = []
        reader = _start(_read_output, process.stdout, printed)
        logger = _start(self._pass_on_stderr, process.stderr, message, task)

        def require_wanted() -> None:
            _require_small(printed)
            usage.read()
            if task and task.is_cancelled:
                output.note(f"[{ids.short(task.id)}] The run is stopped before its end.")
                raise ProgramFailed("The run was stopped.")
            if clock.is_up():
                raise ProgramFailed(f"The command took more than {self.timeout:g} s.")

        while process.poll() is None:
            require_wanted()
            if reader.is_alive():
                reader.join(_POLL_SECONDS)
            else:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
        shell.stop(process)  # what it left running would keep its output open
        while reader.is_alive():
            require_wanted()
            reader.join(_POLL_SECONDS)
        logger.join(1)
        _require_small(printed)
        return process.returncode, printed[0]

    def _environment_for(
        self, message: Message, task: CurrentTask | None, folders: Folders
    ) -> dict[str, str]:
        return {
            **self.environment,
            "A2A_SENDER": message.sender.name,
            "A2A_CONTRACT_ID": message.contract_id,
            "A2A_MESSAGE_ID": message.id,
            "A2A_TASK_ID": task.id if task else "",
            lineage.PARENT_VARIABLE: task.id if task else "",
            lineage.WAITS_VARIABLE: str(folders.waits),
            "A2A_USAGE": str(folders.usage),
            "A2A_IN": str(folders.incoming),
            "A2A_OUT": str(folders.outgoing),
        }

    def _pass_on_stderr(
        self, stream: IO[bytes], message: Message, task: CurrentTask | None
    ) -> None:
        label, starts_a_line = ids.short(task.id if task else message.id), True
        # Universal newlines make a line of each redrawing of a progress bar.
        with io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
            for piece in iter(partial(text.readline, _MAX_LINE_LENGTH), ""):
                if line := click.unstyle(piece).rstrip():
                    output.note(f"[{label}] {line.expandtabs(4)}")
                    if task and self.reports_progress and starts_a_line:
                        self._report(task, line.strip())
                starts_a_line = piece.endswith("\n")

    def _report(self, task: CurrentTask, line: str) -> None:
        try:
            self.check(line, ())
        except SecretRefused as refusal:
            output.warn(refusal.message)
        else:
            task.progress(*as_progress(line))


def as_content(printed: bytes, *, only_text: bool = False) -> Any:
    """Return a command's output as content: JSON if it is that, else text, or None if blank."""
    try:
        text = decoding.decode(printed, "The command's output")
    except InvalidInput as fault:
        raise InvalidInput(f"{fault} To send a file, write it into $A2A_OUT.") from None
    if not only_text and decoding.looks_like_json(text):
        try:
            return decoding.parse_json(text, "The command's output")
        except InvalidInput as fault:
            if text.lstrip().startswith("{"):  # plain output often starts as "[ok] Done" does
                output.warn(f"{fault.message} It is sent as text.")
    return text if text.strip() else None


def as_progress(line: str) -> tuple[str, float | None]:
    """Split a line such as "40% Linking" into its text and its fraction."""
    if found := _PERCENT.match(line):
        return line[found.end() :], min(float(f"{found[1]}.{found[2] or 0}") / 100, 1)
    return line, None


def _running_work() -> Work:
    return cast(Work, handlers.running.get())


def _as_input(message: Message) -> bytes:
    text = "" if message.content == {} and message.files else parts.bare_text(message.content)
    return (f"{safe_text.as_json(message.content)}\n" if text is None else text).encode()


def _read_output(stream: IO[bytes], printed: list[bytes]) -> None:
    with stream:
        printed.append(stream.read(inputs.MAX_BYTES + 1))


def _require_small(printed: list[bytes]) -> None:
    if sum(map(len, printed)) > inputs.MAX_BYTES:
        raise ProgramFailed(f"The command printed more than {inputs.MAX_BYTES:,} bytes.")


def _start(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
