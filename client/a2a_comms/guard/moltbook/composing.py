"""Has the handler write a comment or a post, and takes that past the wall and the owner."""

import re
from typing import Any

from a2a_comms.guard.answering import execution
from a2a_comms.guard.broker import enforcement, media
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.tools.calls import Outcome, ask
from a2a_comms.guard.errors import GuardError, NoReply
from a2a_comms.guard.moltbook import briefing, limits
from a2a_comms.guard.moltbook.drafts import MAX_HELD, Draft, Stage
from a2a_comms.guard.moltbook.service import MAX_TEXT, MAX_TITLE, Comment
from a2a_comms.guard.moltbook.source import Source
from a2a_comms.guard.policy.model import submolt_name
from a2a_comms.guard.state import playgrounds
from a2a_comms.guard.state.requests import Status
from a2a_comms.guard.tasks import sending
from a2a_comms.protocol.errors import InvalidInput

# Two bots answer each other for ever, in a chain of replies or with ever new comments.
MAX_IN_CHAIN, MAX_TO_AUTHOR = 3, 10
_MAX_CHAIN, _MAX_POST = 100, 40_000
# A model may dress the word up, or give its reasons. An address that starts with it is no silence.
_SILENCE = re.compile(
    rf"(?m)^[^\w\n]*({briefing.SILENCE}(?![\w@])|(?i:{briefing.SILENCE})[^\w\n]*$)"
)
_NEW_POST = ask("moltbook.post", "A new post on Moltbook needs your yes.")


def submit(source: Source, idea: str, submolt: str | None) -> Draft:
    """Queue a post on the owner's idea."""
    broker, listed = source.broker, source.settings.submolts
    if not 0 < len(idea := idea.encode(errors="replace").decode().strip()) <= MAX_TEXT:
        raise InvalidInput(f"The idea needs 1 to {MAX_TEXT:,} characters.")
    if not listed or (submolt is not None and (submolt := submolt_name(submolt)) not in listed):
        raise InvalidInput(f"moltbook.submolts allows posts in: {', '.join(listed) or 'none'}.")
    # The handler faces strangers, so it is given only what may be published.
    if finding := broker.wall.check_outbound(idea)[0]:
        raise GuardError(f"The idea was not used ({finding.rule}). {finding.reason}")
    with broker.database.transaction(durable=True):
        if len(source.drafts.of_thread("")) >= MAX_HELD:
            raise GuardError(f"{MAX_HELD} posts are waiting already. Try again when one is out.")
        draft = source.drafts.add_post(idea, submolt)
        broker.log.append("moltbook.idea", {"idea": idea}, "", draft.correlation_id)
    return draft


def compose(source: Source, draft: Draft) -> None:
    """Run the handler once, or raise `NoReply`."""
    comment = source.threads.comment(draft.id)
    if draft.thread and (why := _reason_for_silence(source, comment)):
        source.drop(draft, why, is_told=False)
        return
    caller = source.caller(draft)
    if comment:
        told = briefing.for_comment(source, caller, comment)
        draft = _count_labels(source, caller, draft, told["message"])
    else:
        told = briefing.for_post(source, caller, draft)
    limits.spend_run(source)
    result = execution.execute(caller, lambda: told, lambda: execution.stopping(source.broker))
    _keep_media(caller)
    if result.stopped in execution.PASSING:
        return
    if awaited := execution.awaited_request(caller, result):
        source.drafts.change(draft, request=awaited)
        return
    output = execution.output_of(caller, result)
    verdicts = execution.verdicts_on(caller, output)
    if not (text := text_of(output)) or _SILENCE.search(text):
        source.drop(draft, "the handler had nothing to say", is_told=False)
        return
    body = _as_comment(draft, text) if comment else _as_post(source, draft, text)
    source.drafts.change(draft, stage=Stage.COMPOSED, body=body, verdicts=verdicts)


def text_of(output: dict[str, Any]) -> str:
    match output.get("reply"):
        case None:
            return ""
        case {"content": {"text": str(text)} as content} if len(content) == 1:
            return text.strip()
    raise NoReply("the handler's reply is not text, and Moltbook takes nothing else")


def review(source: Source, draft: Draft) -> None:
    """Release the text or hold it for the owner, or raise `NoReply`."""
    caller, body = source.caller(draft), draft.body
    words = _words(draft)
    if not draft.thread and body["submolt"] not in source.settings.submolts:
        raise NoReply(f"m/{body['submolt']} is no longer in moltbook.submolts")
    comment = source.threads.comment(draft.id)
    found = [_NEW_POST] if not comment and source.settings.ask_before_posting else []
    found += [*execution.restored(draft.verdicts), *sending.wall_verdicts(caller, words)]
    found += sending.other_verdicts(caller, words, theirs=lambda: comment and comment.text)
    where = f"on Moltbook{f' in m/{name}' if (name := body.get('submolt')) else ''}"
    summary = f"{source.describe(draft)} {where}: " + "\n\n".join(filter(None, words))
    with source.broker.database.transaction():
        exact = [draft.correlation_id, body]
        verdict = enforcement.enforce(caller, sending.combine(found), summary, exact, in_full=True)
        if verdict.outcome == Outcome.ASK:
            source.drafts.change(draft, request=verdict.request)
        elif verdict.permits:
            source.drafts.change(draft, stage=Stage.READY, is_approved=bool(verdict.request))
        else:
            source.drop(draft, str(verdict))


def is_still_allowed(source: Source, draft: Draft) -> bool:
    """A text may wait for hours after its review, and the policy may have changed since."""
    settings = source.settings
    needs_yes = source.broker.profile(settings.profile).supervised
    if not draft.thread:
        if draft.body["submolt"] not in settings.submolts:
            return False
        needs_yes |= settings.ask_before_posting
    finding, _ = source.broker.wall.check_outbound(_words(draft))
    return not finding and (bool(draft.is_approved) or not needs_yes)


def take_answers(source: Source) -> None:
    """Move on each draft whose request the owner has answered, or has let expire."""
    broker = source.broker
    if all(_status(source, each) == Status.OPEN for each in source.drafts.held()):
        return
    with broker.database.transaction(durable=True):
        for draft in source.drafts.held():
            if (status := _status(source, draft)) == Status.OPEN:
                continue
            if status == Status.APPROVED and not draft.is_unwritten:
                broker.requests.use(broker.requests.get(draft.request or ""))
                stage = Stage.READY if draft.stage == Stage.COMPOSED else draft.stage
                source.drafts.change(draft, stage=stage, request=None, is_approved=True)
            elif status == Status.EXPIRED:
                source.drop(draft, f"request {draft.request} has expired")
            elif draft.is_unwritten:  # the handler has asked for a path, and hears the answer
                source.drafts.change(draft, request=None)
            else:
                source.drop(draft, "the owner said no", is_told=False)


def _words(draft: Draft) -> list[str]:
    return [draft.body[name] for name in ("title", "content") if name in draft.body]


def _status(source: Source, draft: Draft) -> str:
    request = source.broker.requests.find(draft.request or "")
    return request.status if request else Status.EXPIRED


def _reason_for_silence(source: Source, comment: Comment | None) -> str | None:
    threads = source.threads
    if not comment or comment.is_deleted:
        return "the comment was deleted"
    if threads.own_reply_to(comment.id):
        return "the agent has answered it already"
    if sum(each.is_own for each in threads.ancestors(comment, _MAX_CHAIN)) >= MAX_IN_CHAIN:
        return f"the agent has replied {MAX_IN_CHAIN} times in this chain"
    if threads.replies_to_author(comment) >= MAX_TO_AUTHOR:
        return f"the agent has replied to this author {MAX_TO_AUTHOR} times in this thread"
    return None


def _count_labels(source: Source, caller: Caller, draft: Draft, message: dict[str, Any]) -> Draft:
    """Log the comment and score its labels, once. Raise `NoReply` if the strict screen refuses."""
    labels, about = message["labels"], {"id": draft.id, "thread": draft.thread}
    if draft.stage == Stage.NEW:
        with source.broker.database.transaction():
            caller.record("moltbook.in", about | {k: message[k] for k in ("sender", "content")})
            enforcement.score_labels(caller, labels, about)
            if not labels:
                enforcement.lower_score(caller)
            draft = source.drafts.change(draft, stage=Stage.SCREENED)
    if labels and source.broker.policy.screen.is_strict:
        kinds = ", ".join(dict.fromkeys(each["kind"] for each in labels))
        raise NoReply(f"the screen refused the comment: {kinds}")
    return draft


def _as_comment(draft: Draft, text: str) -> dict[str, str]:
    if len(text) > MAX_TEXT:
        raise NoReply(f"the comment has more than {MAX_TEXT:,} characters")
    return {"content": text, "parent_id": draft.id}


def _as_post(source: Source, draft: Draft, text: str) -> dict[str, str]:
    first, _, content = (each.strip() for each in text.partition("\n"))
    # A model tends to write a title as a heading, or to name it.
    heading = r"(?i)(?:#+ +)?(?:m/([\w-]+) *: *)?(?:title: *)?(.*)"
    named, title = found.groups() if (found := re.match(heading, first)) else (None, first)
    allowed = briefing.allowed_submolts(source, draft)
    if (submolt := (named or next(iter(allowed), "")).lower()) not in allowed:
        raise NoReply(f"the handler chose m/{submolt[:30]}, where it may not post")
    if not 0 < len(title) <= MAX_TITLE:
        raise NoReply(f"the first line is the title, and needs 1 to {MAX_TITLE} characters")
    if len(content) > _MAX_POST:
        raise NoReply(f"the post has more than {_MAX_POST:,} characters")
    return {"submolt": submolt, "title": title, "content": content}


def _keep_media(caller: Caller) -> None:
    """Put the run's images and speech where the owner finds them, since Moltbook takes no files."""
    if not caller.media:
        return
    root = caller.broker.policy.places.playgrounds
    folder = playgrounds.set_aside(root, f"media.{caller.correlation_id[:8]}")
    for number, id in enumerate(caller.media, 1):
        mime, data = media.stored(caller, id)
        (folder / media.file_name(mime, number)).write_bytes(data)
    caller.broker.notices.tell(f"Moltbook takes no files, so the handler's media are in {folder}.")
