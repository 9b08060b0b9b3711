"""Builds the JSON that a handler reads on its stdin."""

from datetime import UTC, datetime
from typing import Any

from a2a_comms.guard.answering import inbox
from a2a_comms.guard.broker import judging
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.screen import made_visible
from a2a_comms.guard.policy import bootstrap
from a2a_comms.guard.state.log import timestamp
from a2a_comms.guard.state.messages import Stage, Stored
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.sdk.models import Contract

_MOST_REQUESTS = 10


def briefing(caller: Caller, agent: str, contract: Contract, message: Stored) -> dict[str, Any]:
    broker, first = caller.broker, message.turn - caller.profile.transcript_turns
    earlier = broker.messages.between(contract.id, first, message.turn - 1)
    transcript = [inbox.screened(caller, each) for each in earlier]
    requests = broker.requests.of(caller.session_id)[-_MOST_REQUESTS:]
    return {
        "version": 1,
        "correlation_id": caller.correlation_id,
        "now": timestamp(datetime.now(UTC)),
        "agent": agent,
        "contract": made_visible(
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
        "message": _shown(message),
        "transcript": [_shown(each) for each in transcript if each.stage != Stage.REFUSED],
        "notes": [
            *(message.notes or ()),
            *(
                f"Request {each.id} ({_subject(each)}): {judging.outcome_of(caller, each)}"
                for each in requests
                if not each.rule.startswith("contract.")
            ),
        ],
        "warning": bootstrap.WARNING,
    }


def _subject(request: Request) -> str:
    """Name the path only once it is granted, since it shows where symbolic links lead."""
    is_granted = request.path and request.status in (Status.APPROVED, Status.USED)
    return f"{request.rule}, {request.path}" if is_granted else request.rule


def _shown(message: Stored) -> Any:
    return made_visible(
        {
            "id": message.id,
            "turn": message.turn,
            "sender": message.sender,
            "message_type": message.message_type,
            "content": message.content,
            "labels": message.labels or [],
        }
    )
