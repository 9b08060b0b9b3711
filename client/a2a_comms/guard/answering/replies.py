"""Checks a handler's reply, asks the owner if that is needed, and records it once it is sent."""

from collections.abc import Iterator
from typing import Any

from a2a_comms.guard.answering import inbox
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import enforcement, media
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.links import links_in, unexpected_links
from a2a_comms.guard.checks.tools.calls import Call, Kind, Outcome, Verdict, ask, deny, strictest
from a2a_comms.guard.errors import GuardError, NoReply
from a2a_comms.guard.state import allowances
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.requests import ESCALATED, Status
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
    reply = dict(output.get("reply") or {})
    # The wall checks only what the handler wrote, and not the bytes of attached media.
    words = [each for each in (reply.get("content"), output.get("close")) if each is not None]
    found = [Verdict(Outcome(each[0]), *each[1:]) for each in output["verdicts"]]
    too_large = _attach(caller, reply, found)
    found += _verdicts(caller, message, words)
    verdict, summary = _combine(found), _summary(message, output)
    if not request or verdict.outcome == Outcome.DENY:
        verdict = enforcement.enforce(caller, verdict, summary, [message.id, output], in_full=True)
        if verdict.outcome == Outcome.ASK:
            return broker.messages.change(message, stage=Stage.HELD, request=verdict.request)
        if verdict.outcome == Outcome.DENY:
            raise NoReply(str(verdict))
    try:
        for index, id in too_large.items():
            reply["content"]["media"][index]["url"] = media.publish(caller, id)
    except GuardError as error:
        raise NoReply(error.message) from None

    final = {"reply": reply, "close": output.get("close")}
    body = {"reply_to": message.id, **output.get("reply", {}), "close": final["close"]}
    body = broker.wall.redact(body | {"links": links_in(words)})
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
        platform.broker.messages.add(own._replace(content=output["reply"]["content"]))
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


def _attach(caller: Caller, reply: dict[str, Any], verdicts: list[Verdict]) -> dict[int, str]:
    if not (ids := reply.pop("media", None)):
        return {}
    try:
        reply["content"], too_large = media.attach(caller, reply["content"], ids)
    except KeyError:
        verdicts.append(deny("media.unknown", "A media id is not one of this session's."))
        return {}
    if too_large and caller.broker.policy.media.publish:
        verdicts.append(ask("media.publish", "Its media are too large to send, and get published."))
    elif too_large:
        verdicts.append(
            deny("media.too_large", "Its media do not fit, and media.publish is unset.")
        )
    return too_large


def _verdicts(caller: Caller, message: StoredMessage, words: list[Any]) -> Iterator[Verdict]:
    broker = caller.broker
    # A held reply has passed the wall already, and must not be counted twice as sent.
    if not message.request and (finding := enforcement.check_outbound(caller, words)):
        yield finding
    if links := links_in(words):
        earlier = [*broker.messages.before(message), message]
        theirs = [each.content for each in earlier if not each.is_own]
        if unexpected_links(links, broker.policy.wall.link_hosts, theirs):
            yield enforcement.UNEXPECTED_LINK
    yield enforcement.preview(caller, Call(Kind.REPLY))


def _combine(verdicts: list[Verdict]) -> Verdict:
    """Return the strictest verdict. If that is to ask, one request gives all the reasons."""
    verdict = strictest(sorted(verdicts, key=lambda each: each.rule == ESCALATED))
    if verdict.outcome != Outcome.ASK:
        return verdict
    reasons = [each.reason for each in verdicts if each.outcome == Outcome.ASK]
    return verdict._replace(reason=" ".join(dict.fromkeys(reasons)))


def _summary(message: StoredMessage, output: dict[str, Any]) -> str:
    parts = []
    if reply := output.get("reply"):
        text = readable_content(reply["content"], indent=False)
        parts.append(f"reply to {message.sender}: {text}")
    if ids := (reply or {}).get("media"):
        parts.append(f"attach {', '.join(ids)}")
    if "close" in output:
        parts.append(f"close the contract: {output['close']}")
    return "; then ".join(parts)
