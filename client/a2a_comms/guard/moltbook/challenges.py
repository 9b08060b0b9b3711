"""Has the handler solve the sums by which Moltbook keeps out spam, and counts the failures.

Moltbook suspends an account whose last ten challenges were answered wrongly or not at all.
"""

import re
import time
from typing import NamedTuple

from a2a_comms.guard.answering import execution
from a2a_comms.guard.broker import enforcement, pausing
from a2a_comms.guard.checks.tools.calls import Outcome
from a2a_comms.guard.errors import NoReply
from a2a_comms.guard.moltbook import briefing, composing
from a2a_comms.guard.moltbook.drafts import Draft
from a2a_comms.guard.moltbook.source import CHALLENGES, Source

SECONDS = 300
_MAX_FAILED, _MAX_IN_DOUBT = 3, 6
_STREAK = "moltbook.challenges"
_TOO_LATE = "its five minutes were up"
_NUMBER = re.compile(
    r"(?<![\w.,])-?(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?:\.\d+)?(?![\d,]*\d)", re.ASCII
)


class Streak(NamedTuple):
    #: The challenges since the last one that passed. One counts from the moment that it comes.
    failed: int = 0
    #: The attempts since then that got no answer, each of which may have been given a challenge.
    lost: int = 0
    counted_at: float = 0
    #: The last thing that was published got no challenge.
    is_trusted: bool = False

    def with_attempt(self) -> "Streak":
        if self.is_trusted:
            return self
        return Streak(self.failed, self.lost + 1, time.time())

    def with_challenge(self) -> "Streak":
        return Streak(self.failed + 1, self.lost, time.time())

    def with_trust(self) -> "Streak":
        """Only a passed challenge ends Moltbook's own count, so the failures stay."""
        return Streak(self.failed, 0, self.counted_at, True)


def streak_of(source: Source) -> Streak:
    return Streak(*source.broker.marks.get(_STREAK, ()))


def store(source: Source, streak: Streak) -> None:
    source.broker.marks.put(_STREAK, streak)


def stop_reason(source: Source) -> str | None:
    """Return why nothing more may be published. The owner is told, and can allow one more try."""
    streak = streak_of(source)
    is_low = streak.failed < _MAX_FAILED and streak.failed + streak.lost < _MAX_IN_DOUBT
    if is_low or pausing.resumed_at(source.broker) > streak.counted_at:
        return None
    causes = {
        f"{streak.failed} challenges in a row have failed, which `a2a guard log --kind "
        "moltbook.challenge` shows": streak.failed,
        f"{streak.lost} lost answers may have held a challenge": streak.lost,
    }
    reason = (
        f"Posting on Moltbook has stopped: {', and '.join(k for k, n in causes.items() if n)}. Ten "
        "failures suspend the account. Each /resume or `a2a guard resume` allows one more try."
    )
    source.tell_once("stopped", streak.counted_at, reason)
    return reason


def solve(source: Source, draft: Draft) -> None:
    """Store the handler's number with the challenge, or raise `NoReply`."""
    caller, challenge = source.caller(draft, CHALLENGES), draft.challenge

    def stop_reason() -> str | None:
        return _TOO_LATE if time.time() >= challenge["until"] else execution.stopping(source.broker)

    told = briefing.for_challenge(source, caller, draft)
    if told["message"]["labels"] and source.broker.policy.screen.is_strict:
        raise NoReply("the screen refused its text")
    if stop_reason() == _TOO_LATE:
        raise NoReply(_TOO_LATE)
    result = execution.execute(caller, lambda: told, stop_reason)
    if result.stopped in execution.PASSING:
        return
    answer = number_in(composing.text_of(execution.output_of(caller, result)))
    with source.broker.database.transaction():
        request = None
        # Even a number can carry private data out of a supervised session.
        if supervision := enforcement.supervision(caller):
            summary = (
                f"answer {answer} to Moltbook's challenge, within 5 minutes: {challenge['text']}"
            )
            verdict = enforcement.enforce(caller, supervision, summary, [challenge["code"], answer])
            if verdict.outcome != Outcome.ASK:
                raise NoReply(str(verdict))
            request = verdict.request
        source.drafts.change(draft, challenge=challenge | {"answer": answer}, request=request)


def number_in(text: str) -> str:
    """Return the last number, since a model may show its working. Nothing else of it is sent."""
    if not (numbers := _NUMBER.findall(text.replace("\N{MINUS SIGN}", "-"))):
        raise NoReply("the handler gave no number")
    return f"{float(numbers[-1].replace(',', '')):.2f}"
