"""Copies the guard's requests to the platform as approvals, and brings the answers back."""

from a2a_comms import safe_text
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import PLATFORM
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.transport.retries import Outage, is_final, will_pass

_MAX_ACTION_LENGTH, _MAX_SUMMARY_LENGTH = 200, 4000
_PAUSE_AFTER_ERROR = 10
_ANSWERS = {"approved": Status.APPROVED, "denied": Status.DENIED}


def keep_posting(platform: Platform, seconds: float) -> None:
    """Every so many seconds, post the open requests that lack a pending approval."""
    outage, pause = Outage(), seconds
    while not platform.broker.stopping.wait(pause):
        try:
            _post_new(platform)
        except A2AError as error:
            pause = outage.pause_after(error) if will_pass(error) else _PAUSE_AFTER_ERROR
        else:
            outage.end()
            pause = seconds


def fetch_answers(platform: Platform, approval_id: str | None = None) -> None:
    """Copy the platform's answer to one approval, or to all open ones, into the local request."""
    broker = platform.broker
    with platform.approvals_lock:
        waiting = broker.requests.open()
    for request in waiting:
        if not request.approval_id or approval_id not in (None, request.approval_id):
            continue
        try:
            approval = platform.client.approval(request.approval_id)
            status, words = approval.status, approval.answer if request.is_question else None
        except NotFound:  # a restore has lost it
            status, words = "expired", None
        if status == "expired":
            # An approval also expires when its task is released or lapses, which is no answer.
            platform.expired_approvals.add(request.approval_id)
        elif status in _ANSWERS:
            try:
                broker.requests.answer(request.id, _ANSWERS[status], PLATFORM, words=words)
            except GuardError as error:
                broker.notices.tell(f"The dashboard's answer is not enough. {error.message}")


def _post_new(platform: Platform) -> None:
    broker = platform.broker
    if broker.policy.ask.via != PLATFORM:
        return
    for request in broker.requests.open():
        if request.approval_id is None or request.approval_id in platform.expired_approvals:
            with platform.approvals_lock:
                broker.requests.note_approval(request.id, _post(platform, request))
            platform.expired_approvals.discard(request.approval_id or "")


def _post(platform: Platform, request: Request) -> str:
    """Return the id of the request's new approval, or "" if the platform refuses it."""
    action = safe_text.cut(" ".join(request.summary.split()), _MAX_ACTION_LENGTH)
    try:
        return platform.client.request_approval(
            action if request.is_question else f"guard.{request.rule}",
            _details(request),
            kind="question" if request.is_question else None,
            options=request.options or None,
            task_id=platform.broker.messages.task_of(request.correlation_id),
            expires_in_hours=(request.expires_at - request.created_at) / 3600,
            idempotency_key=f"guard-{request.id}-{request.approval_id or request.session}",
        ).id
    except A2AError as error:
        if not is_final(error):
            raise
        if error.code != "INVALID_STATE":  # the task has just ended, which ends the request too
            platform.broker.notices.tell(f"Request {request.id} stays local. {error.message}")
        return ""


def _details(request: Request) -> dict[str, str]:
    details = {"request": request.id, "why": request.reason}
    details["what"] = request.summary[:_MAX_SUMMARY_LENGTH]
    if len(request.summary) > _MAX_SUMMARY_LENGTH:
        details["note"] = "This is only its start. `a2a guard requests` shows all of it."
    if request.is_local_only:
        details["note"] = f"Only `a2a guard approve {request.id}` can allow this. Denying works."
    return details
