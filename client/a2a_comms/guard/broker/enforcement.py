"""Enforces verdicts: logs them, opens requests, notifies the owner and keeps a session's score."""

import sys
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from a2a_comms import safe_text
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.screen import WEIGHTS, weight_of
from a2a_comms.guard.checks.tools import rule_of_two
from a2a_comms.guard.checks.tools.calls import Call, Kind, Outcome, Verdict, deny
from a2a_comms.guard.checks.tools.decision import decide
from a2a_comms.guard.checks.tools.network import AddressCheck
from a2a_comms.guard.checks.tools.paths import resolve_paths
from a2a_comms.guard.checks.wall import Leaked
from a2a_comms.guard.errors import BadPolicy, GuardError
from a2a_comms.guard.policy.model import TELEGRAM
from a2a_comms.guard.state.requests import MAX_OPEN, Request, Status
from a2a_comms.guard.state.sessions import THREAD
from a2a_comms.protocol import public_addresses

_MAX_SUMMARY_LENGTH = 60_000
_MAX_LOGGED_LENGTH = 2000
_DENIAL_WEIGHT = 2  # what a denial adds to the session's score
# A model that means no harm runs into these in its ordinary work.
_NOT_ATTACKS = {"tool.unlisted", "delegate.unlisted", "path.read_only", "path.secret_name"}
UNEXPECTED_LINK = Verdict(Outcome.NOTIFY, "wall.link", "It links to a host outside link_hosts.")


def judge(caller: Caller, call: Call, *, host_asks: bool = False, why: str = "") -> Verdict:
    """Decide on a call and enforce that. With `host_asks`, the host asks the owner itself."""
    try:
        state = caller.state()
    except (GuardError, BadPolicy) as error:
        return deny("guard.failed", error.message)
    call = resolve_paths(call, state)
    verdict = decide(call, caller.broker.policy, state)
    target = call.command or call.url or " ".join([*call.paths, *call.patterns])
    if not target and call.input is not None:
        target = safe_text.as_json(call.input)
    summary = f"{call.tool or call.kind} {target}".strip() + (f" (it says: {why})" if why else "")
    exact = [*call[:8], sorted(map(str, call.real.values()))]
    return enforce(caller, verdict, summary, exact, host_asks=host_asks)


def preview(
    caller: Caller, call: Call, is_public: AddressCheck = public_addresses.is_public
) -> Verdict:
    """Return the verdict on a call that has no paths, without logging or enforcing it."""
    return decide(call, caller.broker.policy, caller.state(), is_public)


def supervision(caller: Caller) -> Verdict | None:
    """Return a verdict that says why the session is supervised, or None if it is not."""
    state = caller.state()
    return next(rule_of_two.verdicts(Call(Kind.REPLY), caller.profile, state, state.legs), None)


def enforce(
    caller: Caller,
    verdict: Verdict,
    summary: str,
    exact: Any = None,
    *,
    host_asks: bool = False,
    in_full: bool = False,
) -> Verdict:
    """Log and apply a verdict, and return the final one.

    An approval is bound to `exact`, which is JSON, or else to `summary`. With `in_full`, the
    owner is shown all of the summary, however long it is.
    """
    broker = caller.broker
    digest = sha256(safe_text.as_json([verdict.rule, exact or summary]).encode()).hexdigest()
    summary, reason = broker.wall.redact([summary, verdict.reason])
    verdict = verdict._replace(reason=_truncate(reason, _MAX_LOGGED_LENGTH))
    is_denial = verdict.outcome == Outcome.DENY
    try:
        with broker.database.transaction():
            if verdict.outcome == Outcome.ASK and not host_asks:
                shown = _truncate(summary, sys.maxsize if in_full else _MAX_SUMMARY_LENGTH)
                verdict = _ask(caller, verdict, shown, digest)
            summary = _truncate(summary, _MAX_LOGGED_LENGTH)
            body = {"verdict": verdict.outcome, "rule": verdict.rule, "reason": verdict.reason}
            caller.record("verdict", body | {"call": summary}, redact=False)
            # The guard never learns the answer to a host's own prompt, so it assumes a yes.
            if verdict.legs and (verdict.permits or (host_asks and not is_denial)):
                broker.sessions.add_legs(caller.session_id, verdict.legs)
            if is_denial:
                _count_denial(caller, verdict, summary)
    except GuardError as error:
        return deny("log.failed", error.message)
    caller.count(digest, refused=verdict.outcome == Outcome.DENY)
    if verdict.outcome == Outcome.NOTIFY:
        broker.notices.tell(f"Allowed: {summary}", routine=verdict.rule == "tier.notify")
    return verdict


def check_outbound(caller: Caller, value: Any, *, sending: bool = True) -> Verdict | None:
    """Return a denial to enforce if the wall stops `value`. Otherwise count `value` as sent."""
    broker = caller.broker
    while True:
        session = caller.session
        before = Leaked.loads(session.leaked)
        finding, leaked = broker.wall.check_outbound(value, before, session.marker)
        if finding:
            return deny(finding.rule, finding.reason)
        with broker.database.transaction():
            # Check again if another call sent something meanwhile, since the two may add up.
            if caller.session.leaked == session.leaked:
                if sending:
                    broker.sessions.change(session.id, leaked=leaked.dumps())
                return None


def score_labels(
    caller: Caller,
    labels: Sequence[dict[str, str]],
    about: dict[str, Any],
    unscored: Sequence[dict[str, str]] = (),
) -> bool:
    """Log a peer's labels and add them to the score. Return whether the strict screen refuses."""
    broker = caller.broker
    is_strict = broker.policy.screen.is_strict
    if not (labels or unscored):
        return False
    with broker.database.transaction():
        caller.record("labels", about | {"labels": [*labels, *unscored], "refused": is_strict})
        weight = weight_of(each["kind"] for each in labels if each["kind"] in WEIGHTS)
        set_score(caller, caller.session.score + weight)
    return is_strict


def lower_score(caller: Caller) -> None:
    """Count a message that the screen has found clean."""
    with caller.broker.database.transaction():
        set_score(caller, max(0, caller.session.score - 1))


def set_score(caller: Caller, score: int) -> None:
    broker, session = caller.broker, caller.session
    is_escalating = score >= broker.policy.screen.escalate_at and not session.escalated
    if is_escalating:
        caller.record("session.escalated", {"score": score}, redact=False)
        which = f"Thread {session.subject}" if session.kind == THREAD else f"Session {session.id}"
        broker.notices.tell(f"{which} looks attacked, and now needs your approval.")
    broker.sessions.change(session.id, score=score, escalated=session.escalated or is_escalating)


def describe_answer(caller: Caller, request: Request) -> str:
    """Return a sentence that tells the agent how its request was answered."""
    match request.status:
        case Status.OPEN:
            return "The owner has not answered yet."
        case Status.APPROVED | Status.USED:
            return "The owner allowed it."
        case Status.PLAYGROUND:
            playground = caller.broker.sessions.playground(caller.session)
            return f"The owner said no, and to work in the playground: {playground}"
        case Status.EXPIRED:
            return "Nobody answered in time, which is a no."
        case Status.WITHDRAWN:
            return "Its task or message ended before the owner answered."
    return "The owner declined to answer." if request.is_question else "The owner said no."


def _ask(caller: Caller, verdict: Verdict, summary: str, digest: str) -> Verdict:
    broker, session = caller.broker, caller.session
    request = broker.requests.latest_for(session.id, digest)
    if request is None:
        if sum(each.session == session.id for each in broker.requests.open()) >= MAX_OPEN:
            return deny("ask.too_many", f"This session already has {MAX_OPEN} open requests.")
        minutes = broker.policy.ask.expires_minutes
        request = broker.requests.add(
            session, caller.correlation_id, digest, verdict, summary, minutes
        )
        notice = f"Request {request.id} waits for you ({verdict.rule}): {summary}"
        if request.is_question:
            notice = f"Your agent has a question (`a2a guard answer {request.id} TEXT`): {summary}"
        # If the owner is asked in Telegram, the request itself appears there.
        broker.notices.tell(notice, at_once=True, in_chat=broker.policy.ask.via != TELEGRAM)
    verdict = verdict._replace(request=request.id)
    if request.status == Status.OPEN:
        if request.grant:
            caller.asked.append(request.id)
        return verdict
    if request.status == Status.APPROVED:
        broker.requests.use(request)
    outcome = Outcome.ALLOW if request.status == Status.APPROVED else Outcome.DENY
    return verdict._replace(outcome=outcome, reason=describe_answer(caller, request), grant=None)


def _count_denial(caller: Caller, verdict: Verdict, summary: str) -> None:
    broker = caller.broker
    session = broker.sessions.change(caller.session_id, denials=caller.session.denials + 1, calm=0)
    broker.notices.tell(f"Refused ({verdict.rule}): {summary}", at_once=session.denials == 1)
    if verdict.rule not in _NOT_ATTACKS:
        set_score(caller, session.score + _DENIAL_WEIGHT)


def _truncate(text: str, most: int) -> str:
    # SQLite cannot store half of a surrogate pair.
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= most else f"{text[:most]}… and {len(text) - most} more characters"
