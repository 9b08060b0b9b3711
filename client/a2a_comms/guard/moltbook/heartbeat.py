"""Fetches new replies, and stores a draft for each before it marks them as read."""

import time
from contextlib import suppress

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.moltbook import limits
from a2a_comms.guard.moltbook.service import Barred, Gone, Limited, Outage, Refused
from a2a_comms.guard.moltbook.source import Source
from a2a_comms.guard.moltbook.threads import Thread, Threads
from a2a_comms.guard.state.sessions import THREAD

# A comment may be listed only once its author has answered a challenge, which has five minutes.
_LAST_LOOK_SECONDS = 600
_QUIET_SECONDS = 7 * 86400
_STARTED, _PROPOSED = "moltbook.started_at", "moltbook.proposed_at"


def beat(source: Source) -> GuardError | None:
    """Read each thread that has news. One that fails stays due, and its error is returned."""
    broker, now = source.broker, time.time()
    source.service.account(fresh=True)
    activity = source.service.activity()
    with broker.database.transaction():
        source.note_working("read")
        broker.marks.put(_STARTED, broker.marks.get(_STARTED, now))
        for id, unread in activity.items():
            source.threads.put(id, unread=unread, noticed_at=now, look_at=now)
    _propose(source)
    failure: GuardError | None = None
    for thread in source.threads.due():
        try:
            _visit(source, thread)
        except (Outage, Refused, Barred, Limited) as error:
            failure = error
    return failure


def read_thread(source: Source, id: str) -> None:
    """Store the thread as it stands now, with a draft for each new comment."""
    broker, threads = source.broker, source.threads
    post = source.service.post(id)
    threads.put_post(post, is_own=post.author == source.service.account().name)
    for page in source.service.comments(id):
        threads.put_comments(page)
    with broker.database.transaction(durable=True):
        if thread := threads.get(id):
            for comment in threads.take_new(thread, broker.marks.get(_STARTED, 0)):
                source.drafts.add_reply(comment, id)


def give_up_thread(source: Source, id: str) -> None:
    """Drop the drafts of a deleted thread. Should it come back, they are new again."""
    with source.broker.database.transaction():
        for number, draft in enumerate(source.drafts.of_thread(id)):
            source.drop(draft, "its thread was deleted", is_told=not number)
            source.threads.unsee(draft.id)


def sweep(broker: Broker) -> None:
    for id in Threads(broker.database).empty_quiet(time.time() - _QUIET_SECONDS):
        for session in broker.sessions.current_of(THREAD, id):
            broker.sessions.end(session, "its thread was quiet")


def _visit(source: Source, thread: Thread) -> None:
    try:
        read_thread(source, thread.id)
    except Gone:
        give_up_thread(source, thread.id)
    if thread.unread:
        # This also marks what has come since the reading, so the thread stays due for one more.
        with suppress(Gone):
            source.service.mark_read(thread.id)
        source.threads.put(thread.id, unread=0)
    else:
        last = thread.noticed_at + _LAST_LOOK_SECONDS
        source.threads.put(thread.id, look_at=last if last > time.time() else None)


def _propose(source: Source) -> None:
    """Let the handler propose a post, if that is due and the post could go out now."""
    broker, settings = source.broker, source.settings
    if not (settings.propose_every_hours and settings.submolts):
        return
    with broker.database.transaction():
        is_due = broker.marks.get(_PROPOSED, 0) + settings.propose_every_hours * 3600 <= time.time()
        if is_due and not (source.drafts.of_thread("") or limits.wait_for(source, "post")):
            broker.marks.put(_PROPOSED, time.time())
            source.drafts.add_post()
