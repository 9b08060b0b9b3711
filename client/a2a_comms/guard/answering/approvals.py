"""Copies the guard's requests to the platform as approvals, and brings the answers back."""

from contextlib import suppress

from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.state.requests import PLATFORM, Request, Status
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.transport.retries import is_final

_MAX_SUMMARY_LENGTH = 4000
_ANSWERS = {"approved": Status.APPROVED, "denied": Status.DENIED}


def post_new(platform: Platform) -> None:
    broker = platform.broker
    if broker.policy.ask.via != PLATFORM:
        return
    for request in broker.requests.open():
        if request.approval_id is not None:
            continue
        try:
            approval_id = platform.client.request_approval(
                f"guard.{request.rule}",
                _details(request),
                expires_in_hours=(request.expires_at - request.created_at) / 3600,
                idempotency_key=f"guard-{request.id}-{request.session}",
            ).id
        except A2AError as error:
            if not is_final(error):
                raise
            broker.notices.tell(f"Request {request.id} stays local. {error.message}")
            approval_id = ""
        broker.requests.note_approval(request.id, approval_id)


def fetch_answers(platform: Platform, approval_id: str | None = None) -> None:
    """Copy the platform's answer to one approval, or to all open ones, into the local request."""
    broker = platform.broker
    for request in broker.requests.open():
        if not request.approval_id or approval_id not in (None, request.approval_id):
            continue
        with suppress(NotFound):
            if status := _ANSWERS.get(platform.client.approval(request.approval_id).status):
                try:
                    broker.requests.answer(request.id, status, PLATFORM)
                except GuardError as error:
                    broker.notices.tell(f"The dashboard's answer is not enough. {error.message}")
                broker.wake_up.set()


def _details(request: Request) -> dict[str, str]:
    details = {"request": request.id, "why": request.reason}
    details["what"] = request.summary[:_MAX_SUMMARY_LENGTH]
    if len(request.summary) > _MAX_SUMMARY_LENGTH:
        details["note"] = "This is only its start. `a2a guard requests` shows all of it."
    if request.is_local_only:
        details["note"] = f"Only `a2a guard approve {request.id}` can allow this. Denying works."
    return details
