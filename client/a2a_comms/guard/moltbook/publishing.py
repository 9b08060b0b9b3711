"""Sends a finished draft to Moltbook, so that it appears there once.

Moltbook has no idempotency key. So each attempt is stored before it is made, and a draft that may
be out is looked for before it is sent again.
"""

import time

from a2a_comms.guard.broker import pausing
from a2a_comms.guard.checks.links import links_in
from a2a_comms.guard.errors import NoReply
from a2a_comms.guard.moltbook import challenges, composing, heartbeat, limits, published
from a2a_comms.guard.moltbook.challenges import Streak
from a2a_comms.guard.moltbook.drafts import Draft, Stage
from a2a_comms.guard.moltbook.service import (
    Barred,
    Comment,
    Created,
    Gone,
    Limited,
    Outage,
    Post,
    Refused,
    Unreachable,
)
from a2a_comms.guard.moltbook.source import Source
from a2a_comms.terminal import wording

#: A request may still be on its way, and a thread may be listed as it was a minute ago.
SETTLE_SECONDS = 90
_LONGEST_PAUSE = 3600
_WEEK = 7 * 86400
_WORTH_TELLING = 60
# Two posts are at least half an hour apart, so this tells them apart in spite of a wrong clock.
_CLOCK_SLACK = 900


def publish(source: Source, draft: Draft) -> None:
    """Take the next step for a draft that is ready, or raise `NoReply`."""
    if draft.sent_at:
        if _may_be_out(source, draft):
            return
        if (left := draft.sent_at[-1] + _pause(len(draft.sent_at)) - time.time()) > 0:
            source.drafts.postpone(draft, left, "It is not yet known whether Moltbook has it.")
            return
        if draft.is_unanswered:
            with source.broker.database.transaction():
                draft = _count_as_not_taken(source, draft)
        held = _wait_after_lost_answers(source, draft)
        if (time.time() if held else draft.sent_at[-1]) - draft.sent_at[0] > _WEEK:
            raise NoReply("Moltbook has not taken it in a week")
        if held:
            source.drafts.postpone(draft, held, "Moltbook has failed to take it several times.")
            return
    if challenges.streak_of(source).lost:
        # This raises while all of Moltbook is down, so such an outage costs only one attempt.
        source.service.account(fresh=True)
    if (comment := source.threads.comment(draft.id)) and comment.is_deleted:
        source.drop(draft, "the comment was deleted", is_told=False)
    elif not composing.is_still_allowed(source, draft):
        source.drafts.change(draft, stage=Stage.COMPOSED)
    elif wait := limits.wait_for(source, draft.kind):
        source.drafts.postpone(draft, wait, f"The limit on {draft.kind}s is reached.")
        if not draft.thread and wait > _WORTH_TELLING:
            notice = (
                f"A post waits {wording.span(wait)} for Moltbook's limit: {draft.body['title']}"
            )
            source.broker.notices.tell(notice, at_once=True, routine=True)
    # Looking for the draft may have taken a while.
    elif not (pausing.is_paused(source.broker) or challenges.stop_reason(source)):
        _send(source, draft)


def verify(source: Source, draft: Draft) -> None:
    """Take the next step for a draft that has a challenge."""
    challenge = draft.challenge
    try:
        if "answer" not in challenge:
            challenges.solve(source, draft)
            return
        source.service.verify(challenge["code"], challenge["answer"])
    except (NoReply, Refused, Outage) as error:
        if isinstance(error, Outage) and time.time() < challenge["until"]:
            raise
        # The answer may have passed all the same, so the draft is looked for like a lost one.
        with source.broker.database.transaction():
            _log_challenge(source, draft, passed=False, why=str(error))
            source.drafts.change(draft, stage=Stage.READY)
    else:
        with source.broker.database.transaction():
            _log_challenge(source, draft, passed=True)
            challenges.store(source, Streak())
            published.record(source, draft, challenge["id"], is_verified=True)


def _send(source: Source, draft: Draft) -> None:
    broker, now = source.broker, time.time()
    earlier, streak = draft.sent_at, challenges.streak_of(source)
    # All is stored as if the answer were lost, since a crash would leave it so.
    with broker.database.transaction(durable=True):
        if not source.drafts.get(draft.id):  # the owner has just dropped it
            return
        about = {"thread": draft.thread, **draft.body, "links": links_in(draft.body)}
        broker.log.append("moltbook.out", about, "", draft.correlation_id)
        limits.count(source, draft.kind, now)
        challenges.store(source, streak.with_attempt())
        sent = {"sent_at": [*earlier, now], "is_unanswered": True, "challenge": None}
        draft = source.drafts.change(draft, **sent)
    try:
        made = source.service.create(draft.thread, draft.body)
    except (Unreachable, Limited, Refused, Barred) as error:
        with broker.database.transaction():
            challenges.store(source, streak)
            draft = _count_as_not_taken(source, draft)
            if not isinstance(error, Unreachable):  # that one stays, so that the pauses grow
                source.drafts.change(draft, sent_at=earlier)
            if isinstance(error, Limited):
                limits.hold(source, draft.kind, error.seconds)
                return
        raise NoReply(error.message) if isinstance(error, Refused) else error from None
    except Outage:
        # An outage must not use up the account's challenges in a few minutes.
        limits.hold(source, draft.kind, _pause(streak.lost) if streak.lost else 0)
        raise
    with broker.database.transaction(durable=True):
        source.note_working("write")
        _note_created(source, draft, made, streak)


def _note_created(source: Source, draft: Draft, made: Created, streak: Streak) -> None:
    if made.code:
        challenges.store(source, streak.with_challenge())
        until = time.time() + challenges.SECONDS
        asked = {"id": made.id, "code": made.code, "text": made.challenge, "until": until}
        source.drafts.change(draft, stage=Stage.CHALLENGED, challenge=asked, is_unanswered=False)
    elif (same := source.threads.comment(made.id)) and same.parent != draft.id:
        challenges.store(source, streak)
        source.drop(draft, "Moltbook takes the same words only once in a thread")
    else:
        challenges.store(source, streak.with_trust() if made.is_verified else streak)
        published.record(source, draft, made.id, is_verified=made.is_verified)


def _may_be_out(source: Source, draft: Draft) -> bool:
    """Look for the draft on Moltbook. Return False only if it is known not to be there."""
    try:
        if not (found := _look_for(source, draft)):
            return False
    except Gone:
        heartbeat.give_up_thread(source, draft.thread)
    except (Outage, Refused, Limited) as error:  # an unreadable thread must not hold up the others
        if time.time() - draft.sent_at[-1] > _WEEK:
            raise NoReply(f"it could not be looked for in a week. {error.message}") from None
        asked = error.seconds if isinstance(error, Limited) else 0
        source.drafts.postpone(draft, max(asked, SETTLE_SECONDS), error.message)
    else:
        with source.broker.database.transaction():
            limits.count(source, draft.kind, draft.sent_at[-1])
            streak = challenges.streak_of(source)
            if found.is_verified:
                challenges.store(source, Streak() if draft.challenge else streak.with_trust())
            elif not (draft.challenge or draft.is_unanswered):  # nothing has counted it yet
                challenges.store(source, streak.with_challenge())
            published.record(source, draft, found.id, is_verified=found.is_verified)
    return True


def _look_for(source: Source, draft: Draft) -> Comment | Post | None:
    if not draft.thread:
        return next((e for e in source.service.recent_posts() if _is_same(e, draft)), None)
    heartbeat.read_thread(source, draft.thread)
    # Moltbook's documents say that an unverified comment is hidden, and its users that it is not.
    reply = source.threads.own_reply_to(draft.id)
    return reply if reply and (reply.is_verified or not source.service.is_hidden(reply)) else None


def _is_same(post: Post, draft: Draft) -> bool:
    """A post that is not verified is in no feed, and cannot be verified any more."""
    is_recent = post.created_at > draft.sent_at[0] - _CLOCK_SLACK
    return post.is_verified and is_recent and post.title.split() == draft.body["title"].split()


def _pause(failures: int) -> float:
    return min(SETTLE_SECONDS * 2.0 ** min(failures - 1, 16), _LONGEST_PAUSE)


def _wait_after_lost_answers(source: Source, draft: Draft) -> float:
    """Return the seconds until a draft whose answers keep getting lost is considered again.

    Each pause is ten times the last, so that one such draft gets five attempts in its week and
    cannot stop all posting. A challenge that passes, or the owner's resume, ends the pause.
    """
    lost = min(len(draft.sent_at), challenges.streak_of(source).lost)
    if not lost or pausing.resumed_at(source.broker) > draft.sent_at[-1]:
        return 0
    left = draft.sent_at[-1] + SETTLE_SECONDS * 10.0 ** (lost - 1) - time.time()
    return min(max(left, 0), _LONGEST_PAUSE)


def _count_as_not_taken(source: Source, draft: Draft) -> Draft:
    """Free the place in the limits that the last attempt took."""
    limits.take_back(source, draft.kind, draft.sent_at[-1])
    return source.drafts.change(draft, is_unanswered=False)


def _log_challenge(source: Source, draft: Draft, **outcome: object) -> None:
    about = {name: draft.challenge.get(name) for name in ("text", "answer")}
    source.broker.log.append("moltbook.challenge", about | outcome, "", draft.correlation_id)
