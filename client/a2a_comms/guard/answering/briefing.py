"""Builds the JSON that a handler reads on its stdin."""

from pathlib import Path
from typing import Any

from a2a_comms.guard.answering import inbox, long_texts
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.checks.inbound.hidden import escape_invisible
from a2a_comms.guard.checks.text import strings
from a2a_comms.guard.policy import system_prompt
from a2a_comms.guard.sandbox.folders import Folders
from a2a_comms.guard.state.log import timestamp
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.requests import Request
from a2a_comms.sdk.models import Contract

_MAX_REQUESTS = 10
_CUT_TO = 2000
_ABOUT_FOLDERS = {
    "note": "The message's files are in `in`, read-only. Each file that you leave in `out` is sent "
    "with your answer. Only your working folder is kept for the rest of this conversation."
}


def build(caller: Caller, agent: str, contract: Contract, message: StoredMessage) -> dict[str, Any]:
    broker = caller.broker
    earlier = broker.messages.before(message, caller.profile.transcript_turns)
    screened = [inbox.screen_message(caller, each) for each in earlier]
    transcript = _within_limit([each for each in screened if each.stage != Stage.REFUSED])
    # The message's own files are in the run's folder.
    noted = message._replace(withheld=message.withheld._replace(files=()))
    with_notes = [*transcript, noted if caller.folders else message]
    terms = {
        "id": contract.id,
        "title": contract.title,
        "description": contract.description,
        "turns_remaining": contract.max_turns - contract.current_turns,
        "expires_at": timestamp(contract.expires_at),
        "message_schema": contract.message_schema,
    }
    withheld = filter(None, (_withheld_note(each, contract) for each in with_notes))
    return frame(caller, agent, terms, message, transcript, [*(message.notes or ()), *withheld])


def frame(
    caller: Caller,
    agent: str,
    terms: dict[str, Any],
    message: StoredMessage,
    transcript: list[StoredMessage],
    notes: list[str],
) -> dict[str, Any]:
    """Return a handler's input. It has this one form, whichever source the message is from."""
    own = {"conversation_id": caller.session.subject, "peers": list(caller.peers)}
    requests = caller.broker.requests.of(caller.session_id)[-_MAX_REQUESTS:]
    return {
        "version": 1,
        "correlation_id": caller.correlation_id,
        "now": timestamp(),
        "agent": agent,
        "contract": escape_invisible(terms | own),
        "message": _message_json(message),
        "transcript": [_message_json(each) for each in transcript],
        "notes": [
            *notes,
            *(
                f"Request {each.id} ({_subject(each)}): {enforcement.describe_answer(caller, each)}"
                for each in requests
                if not (each.rule.startswith("contract.") or each.is_question)
            ),
        ],
        "warning": system_prompt.WARNING,
    }


def with_folders(told: dict[str, Any], folders: Folders, paths: list[Path]) -> dict[str, Any]:
    """Add where the message's files are, and where to leave those of the answer."""
    files = [
        entry | {"path": str(folders.as_shown(path))}
        for entry, path in zip(told["message"]["files"], paths, strict=True)
    ]
    places = {"in": folders.incoming, "out": folders.outgoing}
    shown = {name: str(folders.as_shown(path)) for name, path in places.items()}
    return told | {"message": told["message"] | {"files": files}, "folders": shown | _ABOUT_FOLDERS}


def _within_limit(transcript: list[StoredMessage]) -> list[StoredMessage]:
    """Keep the latest long texts whole, up to the limit of one message, and cut the older ones."""
    kept, room = [], long_texts.MAX_BYTES
    for message in reversed(transcript):
        if (size := len(strings.values_and_keys(message.content)[0])) > long_texts.SHORT_BYTES:
            room -= size
            if room < 0:
                message = message._replace(content=long_texts.cut(message.content, _CUT_TO))
        kept.append(message)
    return kept[::-1]


def _withheld_note(message: StoredMessage, contract: Contract) -> str | None:
    files, has_extras, has_text = message.withheld
    things = {
        "a text that is too long or unreadable": has_text,
        f"{len(files)} attached {'file' if len(files) == 1 else 'files'}": bool(files),
        "A2A metadata (extras)": has_extras,
    }
    if listed := " and ".join(words for words, is_there in things.items() if is_there):
        where = "" if message.contract_id == contract.id else " of an earlier contract"
        turn = f"Turn {message.turn}{where}"
        return f"{turn} also has {listed}, which the guard does not pass on to you."
    return None


def _subject(request: Request) -> str:
    """Name the path only once it is granted, since it shows where symbolic links lead."""
    is_granted = request.path and request.was_approved
    return f"{request.rule}, {request.path}" if is_granted else request.rule


def _message_json(message: StoredMessage) -> Any:
    return escape_invisible(
        {
            "id": message.id,
            "contract_id": message.contract_id,
            "turn": message.turn,
            "task_id": message.task_id,
            "sender": message.sender,
            "message_type": message.message_type,
            "content": message.content,
            "files": list(message.withheld.files),
            "labels": message.labels or [],
        }
    )
