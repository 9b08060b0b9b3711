"""Records that a draft is out: in the log, in its thread, and for a post in shared memory."""

import logging
import time

from a2a_comms import safe_text
from a2a_comms.guard.memory import access
from a2a_comms.guard.moltbook.drafts import Draft
from a2a_comms.guard.moltbook.service import Comment, Post
from a2a_comms.guard.moltbook.source import Source

log = logging.getLogger("a2a_comms")


def record(source: Source, draft: Draft, id: str, *, is_verified: bool) -> None:
    """End the draft. Call this within a transaction."""
    broker, body, now = source.broker, draft.body, time.time()
    name = source.service.account().name
    about = {"kind": draft.kind, "id": id, "thread": draft.thread or id, "verified": is_verified}
    broker.log.append("moltbook.published", about, "", draft.correlation_id, redact=False)
    if not is_verified:
        broker.notices.tell(
            f"Moltbook may hide a {draft.kind} of your agent, since its challenge was not passed. "
            f"See `a2a guard log --correlation {draft.correlation_id[:8]}`."
        )
    if draft.thread:
        place = id, draft.thread, draft.id
        own = Comment(*place, name, True, body["content"], now, False, is_verified)
        source.threads.put_comments([own])
    else:
        post = Post(id, body["title"], body["content"], body["submolt"], name, now, is_verified)
        source.threads.put_post(post, is_own=True)
        source.threads.put(id, is_known=True)
        _remember(source, draft, post)
        notice = f"Posted on Moltbook, in m/{post.submolt}: {post.title}"
        log.info("%s", safe_text.one_line(notice))
        broker.notices.tell(notice, at_once=True, routine=True)
    source.finish(draft)


def _remember(source: Source, draft: Draft, post: Post) -> None:
    """Note the post in shared memory, with as much of its text as may be stored there."""
    where = f"Posted on Moltbook in m/{post.submolt}"
    topics = [f"{where}: {post.title}\n{post.text}", f"{where}: {post.title}", where]
    entry = {"type": "post", "id": post.id, "sentiment": "neutral"}
    versions = [entry | {"topic": safe_text.cut(each, 500).strip()} for each in topics]
    access.note_first_clean(source.caller(draft), versions)
