"""Checks a handler's reply, asks the owner if that is needed, and records it once it is sent."""

from functools import partial
from typing import Any

from a2a_comms.guard.answering import execution, inbox
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import enforcement, media
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.links import links_in
from a2a_comms.guard.checks.tools.calls import Outcome, deny
from a2a_comms.guard.errors import NoReply
from a2a_comms.guard.files import outbox
from a2a_comms.guard.state import allowances
from a2a_comms.guard.state.messages import Stage, StoredMessage, Withheld
from a2a_comms.guard.state.requests import Status
from a2a_comms.guard.tasks import sending
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.models import Message, readable_content
from a2a_comms.sdk.transport.retries import is_final


def review(caller: Caller, message: StoredMessage) -> StoredMessage:
    """Hold a new or an approved reply, release it, or raise `NoReply`.

    At the hourly limit, nothing changes.
    """
    broker, output = caller.broker, message.output or {}
    request = broker.requests.get(message.request) if message.request else None
    if request and request.status != Status.APPROVED:
        raise NoReply(enforcement.describe_answer(caller, request).lower(), is_owners_choice=True)
    if "media" in output.get("reply", {}):
        message = broker.messages.change(message, output=(output := _with_media(caller, output)))
    reply, files = output.get("reply") or {}, output.get("files", [])
    words = [each for each in (reply.get("content"), output.get("close")) if each is not None]
    found = execution.restored(output["verdicts"])
    # A held reply has passed the wall already, and must not be counted twice as sent.
    found += () if request else sending.wall_verdicts(caller, words, files)
    found += sending.other_verdicts(caller, words, theirs=partial(_said_by_peers, caller, message))
    verdict = sending.combine(found)
    if not request or verdict.outcome == Outcome.DENY:
        summary = _summary(caller, message, output, is_shown=verdict.outcome == Outcome.ASK)
        verdict = enforcement.enforce(caller, verdict, summary, [message.id, output], in_full=True)
        if verdict.outcome == Outcome.ASK:
            return broker.messages.change(message, stage=Stage.HELD, request=verdict.request)
        if verdict.outcome == Outcome.DENY:
            raise NoReply(str(verdict))

    final = {"reply": reply, "close": output.get("close"), "files": files}
    body = {"reply_to": message.id, **reply, "close": final["close"], "links": links_in(words)}
    body = broker.wall.redact(body | ({"files": outbox.as_entries(files)} if files else {}))
    profile, limit = caller.session.profile, caller.profile.per_hour.replies
    with broker.database.transaction(durable=True):
        if reply and allowances.spend(broker.database, profile, "replies", limit):
            return message
        if request:
            broker.requests.use(request)
        caller.record("message.out", body, redact=False)
        return broker.messages.change(message, stage=Stage.SENDING, output=final, request=None)


def follow_through(platform: Platform, message: StoredMessage, sent: Message | None) -> None:
    """Store the reply that went out, and close the contract if asked. A repeat is safe."""
    output = message.output or {}
    if sent:
        # Later transcripts are to show what the guard sent, whatever the platform says it got.
        own = inbox.to_stored(sent, True, message.correlation_id)
        content, files = output["reply"]["content"], outbox.as_entries(output.get("files", ()))
        own = own._replace(content=own.content if content is None else content)
        with platform.broker.database.transaction():
            # By this row, a redaction of the reply finds the rows that hold its text.
            platform.broker.log.append(
                "message.sent", {"id": sent.id}, "", message.correlation_id, redact=False
            )
            platform.broker.messages.add(own._replace(withheld=Withheld(files)))
    if (reason := output.get("close")) is not None:
        key = f"close-{message.id}"
        try:
            platform.client.close(message.contract_id, reason or None, idempotency_key=key)
        except A2AError as error:
            if not is_final(error):
                raise
            if error.code != "INVALID_STATE":  # the contract has ended already
                id = message.contract_id
                platform.broker.notices.tell(f"Contract {id} was not closed. {error.message}")


def _with_media(caller: Caller, output: dict[str, Any]) -> dict[str, Any]:
    """Return the output with a file in place of each media id, and their list in its content."""
    reply, files, listed = dict(output["reply"]), list(output.get("files", ())), []
    for number, id in enumerate(reply.pop("media"), 1):
        try:
            mime, data = media.stored(caller, id)
        except KeyError:
            denial = deny("media.unknown", "A media id is not one of this session's.")
            return output | {"reply": reply, "verdicts": [*output["verdicts"], denial[:3]]}
        files.append(outbox.keep(caller, name := media.file_name(mime, number), [data], mime))
        listed.append({"name": name, **media.description(mime, data)})
    if listed and caller.profile.output == "json":
        reply["content"] = reply["content"] | {"media": listed}
    return output | {"reply": reply, "files": files}


def _said_by_peers(caller: Caller, message: StoredMessage) -> list[Any]:
    earlier = [*caller.broker.messages.before(message), message]
    return [each.content for each in earlier if not each.is_own]


def _summary(
    caller: Caller, message: StoredMessage, output: dict[str, Any], *, is_shown: bool
) -> str:
    parts, files = [], output.get("files", [])
    if reply := output.get("reply"):
        text = "" if reply["content"] is None else readable_content(reply["content"], indent=False)
        parts.append(f"reply to {message.sender}: {text}")
    parts += outbox.describe(caller.broker, files, with_text=is_shown)
    if "close" in output:
        parts.append(f"close the contract: {output['close']}")
    return "; then ".join(parts)
