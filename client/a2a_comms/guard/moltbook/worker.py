"""Does the work on Moltbook one step at a time, so that a challenge never waits for other work."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from a2a_comms import safe_text
from a2a_comms.guard.answering import execution
from a2a_comms.guard.broker import pausing
from a2a_comms.guard.errors import GuardError, NoReply
from a2a_comms.guard.moltbook import challenges, composing, heartbeat, limits, publishing
from a2a_comms.guard.moltbook.drafts import Draft, Stage
from a2a_comms.guard.moltbook.service import Barred, Limited, Outage
from a2a_comms.guard.moltbook.source import Source

log = logging.getLogger("a2a_comms")

POLL_SECONDS = 0.25
#: After an outage, the next try comes this soon at the latest.
RETRY_SECONDS = 30
_WORTH_TELLING = 600
_HOLD = "moltbook.hold"


class Worker:
    """Only the process that holds the policy's `moltbook_lock` may have one."""

    def __init__(self, source: Source) -> None:
        self._source, self._broker = source, source.broker
        self._beat_at, self._last_trouble = 0.0, ""
        self._last_obstacle: str | None = None
        self._broker.marks.put(_HOLD, None)

    def run(self) -> None:
        """Work until the broker stops or its settings for Moltbook change."""
        broker, pause = self._broker, 0.0
        while not broker.stopping.wait(pause) and broker.policy.moltbook == self._source.settings:
            pause = 0 if self.step() else POLL_SECONDS

    def step(self) -> bool:
        """Do one thing, and return whether there was any."""
        source = self._source
        if _hold_reason(source):
            return False
        with self._riding_out("read"):
            draft = source.drafts.next()
            reason = draft and obstacle(source, draft)
            is_urgent = draft and draft.stage == Stage.CHALLENGED and not reason
            if time.time() >= self._beat_at and not is_urgent:
                self._beat()
            elif not draft or self._must_wait(draft, reason or None):
                return False
            else:
                self.advance(draft)
        return True

    def advance(self, draft: Draft) -> None:
        """Take a draft one stage further."""
        source = self._source
        with self._riding_out("write"):
            source.service.account()  # it is read now, so that no transaction waits for it
            try:
                _STEPS[draft.stage](source, draft)
            except NoReply as error:
                source.drop(draft, str(error))
            except (Outage, Barred, Limited):
                raise
            except (GuardError, OSError) as error:
                if not draft.is_unwritten:
                    raise
                # If a watched file has changed or the disk has filled just now, the draft waits.
                if not (self._broker.stopping.is_set() or obstacle(source, draft)):
                    source.drop(draft, f"the guard could not go on. {error}")

    def _must_wait(self, draft: Draft, reason: str | None) -> bool:
        """A handler starts only when its reply could go out, so a flood costs no more than that."""
        source, wait = self._source, 0.0
        if not reason and draft.thread and draft.is_unwritten:
            wait = limits.wait_for(source, "comment")
            reason = limits.hourly_reason(source)
            reason = reason or ("Moltbook's limit is reached." if wait > _WORTH_TELLING else None)
        if reason and reason != self._last_obstacle and reason != challenges.stop_reason(source):
            self._broker.notices.tell(f"Work on Moltbook is waiting. {reason}")
        self._last_obstacle = reason
        return bool(reason or wait)

    def _beat(self) -> None:
        every = self._source.settings.every_minutes * 60
        self._beat_at = time.time() + min(every, RETRY_SECONDS)
        try:
            failure = heartbeat.beat(self._source)
        except Outage as error:  # the drafts may go out all the same
            failure = error
        else:
            self._beat_at = time.time() + every
        if failure:
            self._report(failure, "write")
        else:
            self._last_trouble = ""

    @contextmanager
    def _riding_out(self, at: str) -> Iterator[None]:
        """Hold all work for a while if Moltbook fails. Every step is stored, so none is lost."""
        try:
            yield
        except (Outage, Barred, Limited) as error:
            every = self._source.settings.every_minutes * 60
            seconds = every if isinstance(error, Barred) else min(every, RETRY_SECONDS)
            seconds = error.seconds if isinstance(error, Limited) else seconds
            self._broker.marks.put(_HOLD, [time.time(), seconds, error.message])
            self._report(error, at)

    def _report(self, error: GuardError, at: str) -> None:
        if self._broker.stopping.is_set():
            return
        is_told = isinstance(error, Barred) and self._source.note_barred(error, at)
        if not is_told and error.message != self._last_trouble:
            log.warning("%s Trying again later.", safe_text.one_line(error.message))
        self._last_trouble = error.message


def obstacle(source: Source, draft: Draft) -> str | None:
    """Return why no work is done on the draft for now, as a sentence."""
    reason = execution.obstacle(source.broker, source.settings.profile) or _hold_reason(source)
    # The challenge that is under way counts as failed already, and must still be answered.
    return reason or (None if draft.stage == Stage.CHALLENGED else challenges.stop_reason(source))


def _hold_reason(source: Source) -> str | None:
    """The owner's resume ends a hold, since the key may be mended by then."""
    since, seconds, why = source.broker.marks.get(_HOLD) or (0, 0, None)
    is_over = since + seconds <= time.time() or pausing.resumed_at(source.broker) > since
    return None if is_over else why


_STEPS: dict[str, Callable[[Source, Draft], None]] = {
    Stage.NEW: composing.compose,
    Stage.SCREENED: composing.compose,
    Stage.COMPOSED: composing.review,
    Stage.READY: publishing.publish,
    Stage.CHALLENGED: publishing.verify,
}
