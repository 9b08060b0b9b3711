"""What the owner's commands do: follow a new post, and list or drop the drafts."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from a2a_comms.guard.errors import GuardError, only_match
from a2a_comms.guard.moltbook import composing, worker
from a2a_comms.guard.moltbook.drafts import Draft, Stage
from a2a_comms.guard.moltbook.source import Source
from a2a_comms.guard.moltbook.worker import Worker
from a2a_comms.guard.runs.run import check_handler
from a2a_comms.guard.state.requests import Status
from a2a_comms.sdk.config import private_files
from a2a_comms.terminal import wording

POSTED, ASKED, WAITING = "posted", "asked", "waiting"


class Outcome(NamedTuple):
    state: str
    #: The post's id on Moltbook once it is out, or else the id of the request that it waits for.
    id: str | None
    correlation_id: str
    #: The post's address, the text that waits for a yes, or why the post waits.
    detail: str


class Listed(NamedTuple):
    #: The draft's correlation id.
    id: str
    what: str
    #: What would be sent, or until that is written, the comment or the idea.
    text: str
    state: str


def waiting(source: Source) -> list[Listed]:
    drafts = source.drafts.all()
    obstacle = worker.obstacle(source, drafts[-1]) if drafts else None
    return [_listed(source, each, obstacle) for each in drafts]


def drop(source: Source, id: str) -> Listed:
    """Give up the one draft whose correlation id starts with `id`."""
    with source.broker.database.transaction(durable=True):
        start = id.strip().lower()
        found = [e for e in source.drafts.all() if start and e.correlation_id.startswith(start)]
        draft = only_match(found, "draft", id, "`a2a guard drafts` lists them.")
        source.drop(draft, "the owner dropped it", is_told=False)
    doubt = " It was sent before, and may be on Moltbook." if draft.sent_at else ""
    return _listed(source, draft, None)._replace(state=f"Dropped.{doubt}")


def post(source: Source, idea: str, submolt: str | None, ask: Callable[[str], None]) -> Outcome:
    """Return once the post is out, or must wait. Without `serve`, this does the work itself.

    `ask` may put a request to the owner.
    """
    broker = source.broker
    with ExitStack() as held:
        take_over = partial(_take_over, source, held)
        own = take_over()
        id = composing.submit(source, idea, submolt).id
        try:
            while draft := source.drafts.get(id):
                if draft.request:
                    ask(draft.request)
                    if (request := broker.requests.get(draft.request)).status == Status.OPEN:
                        return Outcome(ASKED, request.id, id, request.summary)
                    composing.take_answers(source)
                elif why := worker.obstacle(source, draft) or _lateness(draft):
                    return Outcome(WAITING, None, id, why)
                elif own := own or take_over():
                    own.advance(draft)
                else:
                    time.sleep(worker.POLL_SECONDS)
        except KeyboardInterrupt:
            _cancel(source, id)
            raise
    return _ending(source, id)


def _listed(source: Source, draft: Draft, obstacle: str | None) -> Listed:
    comment = source.threads.comment(draft.id)
    text = comment.text if comment else draft.idea or ""
    text = draft.body.get("title", draft.body["content"]) if draft.body else text
    asked = draft.request and f"Request {draft.request} waits for you."
    turn = "The handler has not written it yet." if draft.is_unwritten else "It is on its way."
    state = asked or obstacle or _lateness(draft) or turn
    return Listed(draft.correlation_id, source.describe(draft), text, state)


def _take_over(source: Source, held: ExitStack) -> Worker | None:
    """Return a worker, or None if another process does the work."""
    try:
        lock = private_files.lock(source.broker.policy.places.moltbook_lock, wait=False)
    except BlockingIOError:
        return None
    held.enter_context(lock)
    check_handler(source.broker, source.settings.profile)
    return Worker(source)


def _cancel(source: Source, id: str) -> None:
    with source.broker.database.transaction():
        draft = source.drafts.get(id)
        if draft and (draft.is_unwritten or draft.stage == Stage.COMPOSED):
            source.drop(draft, "the command was interrupted", is_told=False)


def _lateness(draft: Draft) -> str | None:
    if draft.due_at <= time.time():
        return None
    when = wording.relative(datetime.fromtimestamp(draft.due_at, UTC))
    return f"{draft.why_late} The next try is {when}."


def _ending(source: Source, id: str) -> Outcome:
    bodies = {row["kind"]: row["body"] for row in source.broker.log.of_correlation(id)}
    if published := bodies.get("moltbook.published"):
        site = source.settings.url.removesuffix("/api/v1")
        return Outcome(POSTED, published["id"], id, f"{site}/post/{published['id']}")
    raise GuardError(f"Nothing was posted: {bodies['reply.dropped']['why']}.")
