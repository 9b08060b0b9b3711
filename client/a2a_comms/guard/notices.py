"""Notifies the owner by the `notify` command and in Telegram, in batches unless it is urgent."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from a2a_comms import safe_text
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import Policy
from a2a_comms.guard.state.chat_queue import ChatQueue

log = logging.getLogger("a2a_comms")

_BATCH_SECONDS = 60
_COMMAND_SECONDS = 10
_MAX_LENGTH = 400


class _Line(NamedTuple):
    text: str
    is_batch: bool = False
    is_routine: bool = False


class Notices:
    def __init__(self, policy: Callable[[], Policy], chat: ChatQueue) -> None:
        self._policy, self._chat = policy, chat
        self._changed = threading.Condition()
        self._urgent: list[str] = []
        #: A batch is sent as one of its lines, with a count of the others.
        self._line, self._count, self._is_routine = "", 0, True
        self._batch_at = 0.0
        self._sender: threading.Thread | None = None
        self._is_closed = False

    def tell(
        self, text: str, *, at_once: bool = False, routine: bool = False, in_chat: bool = True
    ) -> None:
        """Notify the owner. Start `text` with the guard's words. Routine ones are not printed.

        Without `in_chat`, an urgent notice is kept out of Telegram.
        """
        line = safe_text.one_line(text[:_MAX_LENGTH])
        log.log(logging.DEBUG if routine else logging.WARNING, "%s", line)
        policy = self._policy()
        if at_once and in_chat:
            self._queue_for_chat(line)
        if not (policy.notify or (policy.paired_telegram and not at_once)):
            return
        with self._changed:
            if at_once:
                self._urgent.append(line)
            else:
                if not self._count or (self._is_routine and not routine):
                    self._line, self._is_routine = line, routine
                self._count += 1
            if not self._sender:
                self._sender = threading.Thread(target=self._send_all, daemon=True)
                self._sender.start()
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        if self._sender:
            self._sender.join(_COMMAND_SECONDS)

    def _send_all(self) -> None:
        while line := self._next():
            if line.is_batch:
                self._queue_for_chat(line.text, is_silent=line.is_routine)
            if (policy := self._policy()).notify:
                _run_command(policy, line.text)

    def _queue_for_chat(self, line: str, *, is_silent: bool = False) -> None:
        try:
            if self._policy().paired_telegram:
                self._chat.add(line, is_silent=is_silent)
        except GuardError as error:
            log.warning("A notice did not reach Telegram. %s", safe_text.one_line(error.message))

    def _next(self) -> _Line | None:
        with self._changed:
            while not self._urgent:
                wait = 0 if self._is_closed else self._batch_at - time.monotonic()
                if self._count and wait <= 0:
                    more, self._count = self._count - 1, 0
                    self._batch_at = time.monotonic() + _BATCH_SECONDS
                    rest = f" (and {more} more: `a2a guard log`)" if more else ""
                    return _Line(self._line + rest, True, self._is_routine)
                if self._is_closed:
                    return None
                self._changed.wait(wait if self._count else None)
            return _Line(self._urgent.pop(0))


def _run_command(policy: Policy, line: str) -> None:
    try:
        subprocess.run(
            [*policy.notify, line],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            cwd=policy.places.folder,
            timeout=_COMMAND_SECONDS,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        log.warning("The notify command failed: %s", safe_text.one_line(str(error)))
