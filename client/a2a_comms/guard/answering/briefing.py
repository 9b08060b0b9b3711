"""Builds the JSON that a handler reads on its stdin."""

from typing import Any

from a2a_comms.guard.answering import inbox
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.inbound.hidden import escape_invisible
from a2a_comms.guard.policy import system_prompt
from a2a_comms.guard.state.log import timestamp
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.sdk.models import Contract

_MAX_REQUESTS = 10


def build_briefing(
    caller: Caller, agent: str, contract: Contract, message: StoredMessage
) -> dict[str, Any]:
    broker, first = caller.broker, message.turn - caller.profile.transcript_turns
    earlier = broker.messages.between(contract.id, first, message.turn - 1)
    transcript = [inbox.screen_message(caller, each) for each in earlier]
    requests = broker.requests.of(caller.session_id)[-_MAX_REQUESTS:]
    return {
        "version": 1,
        "correlation_id": caller.correlation_id,
        "now": timestamp(),
        "agent": agent,
        "contract": escape_invisible(
            {
                "id": contract.id,
                "title": contract.title,
                "description": contract.description,
                "peers": list(caller.peers),
                "turns_remaining": contract.max_turns - contract.current_turns,
                "expires_at": timestamp(contract.expires_at),
                "message_schema": contract.message_schema,
            }
        ),
        "message": _message_json(message),
        "transcript": [_message_json(each) for each in transcript if each.stage != Stage.REFUSED],
        "notes": [
            *(message.notes or ()),
            *(
                f"Request {each.id} ({_subject(each)}): {enforcement.describe_answer(caller, each)}"
                for each in requests
                if not each.rule.startswith("contract.")
            ),
        ],
        "warning": system_prompt.WARNING,
    }


def _subject(request: Request) -> str:
    """Name the path only once it is granted, since it shows where symbolic links lead."""
    is_granted = request.path and request.status in (Status.APPROVED, Status.USED)
    return f"{request.rule}, {request.path}" if is_granted else request.rule


def _message_json(message: StoredMessage) -> Any:
    return escape_invisible(
        {
            "id": message.id,
            "turn": message.turn,
            "task_id": message.task_id,
            "sender": message.sender,
            "message_type": message.message_type,
            "content": message.content,
            "labels": message.labels or [],
        }
    )
