"""Turns a message of the platform into a request, and the local task's outcome into an answer."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from a2a_comms.agent.answers import FAILED, Answer
from a2a_comms.agent.work import Work
from a2a_comms.front import thinning
from a2a_comms.front.local_agent import Request
from a2a_comms.front.local_task import ASKING
from a2a_comms.protocol import exact_json, trace_context
from a2a_comms.protocol.a2a import codec
from a2a_comms.protocol.a2a.codec import Turn
from a2a_comms.protocol.a2a.objects import Object, without_parent
from a2a_comms.protocol.parts import bare_text
from a2a_comms.sdk.files.sources import NewFile
from a2a_comms.sdk.transport import calls

_ORIGIN = "a2a-comms"
# What the caller gets for each state of a task that ended without a result.
_FAILURES = {
    "failed": FAILED,
    "canceled": Answer(state="failed", reason="The agent cancelled the task."),
    "rejected": Answer(state="rejected", reason="The agent declined the task."),
    "unknown": Answer(state="failed", reason="The agent left the task in the state unknown."),
}
_NOT_UNICODE = Answer(
    state="failed",
    reason="The agent's answer is not valid Unicode: it has half of a surrogate pair.",
)
_NOT_ON_THE_PLATFORM = ("auth_required", "canceled")


def to_request(work: Work, ids: Mapping[str, str | None], local_ids: Mapping[str, str]) -> Request:
    """`ids` are the local context and task. `local_ids` has those of the caller's other tasks."""
    sent = work.message
    files = [vars(each) | {"read": each.read} for each in sent.files]
    turn = codec.decode(sent.content, files, sent.extras, _file_part)
    message = _with_references(local_ids, turn.as_message())
    own_metadata = (sent.a2a and sent.a2a.metadata) or message.get("metadata", {})
    # Our entry comes last, so that a caller cannot override it and pose as another.
    about = {"sender": sent.sender.name, "contract_id": sent.contract_id}
    origin = {_ORIGIN: about | calls.without_none(task_id=work.task_id)}
    own_metadata = _with_own_lineage(own_metadata, work.task_id) | origin
    message |= {"messageId": sent.id, "role": "ROLE_USER", "metadata": own_metadata}
    metadata = _with_own_lineage(turn.fields.get("metadata", {}), work.task_id)
    return Request(
        message | calls.without_none(**ids),
        metadata | origin if _ORIGIN in metadata else metadata,
        turn.fields.get("acceptedOutputModes", []),
        turn.fields.get("extensions", []),
    )


def to_answer(
    work: Work,
    state: str,
    turn: Turn,
    local_ids: Mapping[str, str],
    room: thinning.Room,
    *,
    is_one_text: bool,
) -> Answer:
    answer = _FAILURES.get(state) or Answer(
        message_type="request" if state in ASKING else "response"
    )
    if state in _NOT_ON_THE_PLATFORM:
        turn.fields["state"] = f"TASK_STATE_{state.upper()}"
    # A schema lets no extras through, and would refuse the empty content that carries them.
    takes_extras = work.contract.message_schema is None
    has_extras = turn.fields and takes_extras
    if answer.reason and not takes_extras:
        turn.history = []
    if not (turn.holders() or has_extras or state in ASKING):
        return answer
    if answer.reason and not (turn.status or turn.message):
        turn.status = {"parts": [{"text": answer.reason}]}
    platform_ids = {local: id for id, local in local_ids.items()}
    turn = turn.changed(partial(_with_references, platform_ids))
    is_result = state == "completed"
    takes_files = work.contract.max_file_bytes > 0
    encode = partial(
        codec.encode, is_result=is_result, is_one_text=is_one_text, takes_files=takes_files
    )
    try:
        if turn.history or codec.ARTIFACT_UPDATES in turn.fields:
            turn = thinning.thinned(turn, room if takes_files else room._replace(files=0), encode)
        if not takes_extras:
            turn = _without_remarks(turn, is_result=is_result)
        content, files, extras = encode(turn)
        exact_json.dumps([content, extras]).encode()
    except UnicodeEncodeError:
        return _NOT_UNICODE
    if extras is None and (text := bare_text(content)) is not None and not text.strip():
        extras = {}  # The platform takes a blank text only with extras.
    attached = [NewFile(data, name, media_type or "") for data, name, media_type in files]
    return answer._replace(content=content, files=attached, extras=extras)


def _with_own_lineage(metadata: Object, task_id: str | None) -> Object:
    """Keep a caller from choosing the parent of what the server delegates.

    A server may pass its metadata on, or take its trace from there in place of the header.
    """
    kept = without_parent(metadata)
    if kept.pop(trace_context.HEADER, None) and task_id:
        kept[trace_context.HEADER] = trace_context.traceparent(task_id)
    return kept


def _without_remarks(turn: Turn, *, is_result: bool) -> Turn:
    """Leave out what only the extras would carry, so that its size cannot cost the answer."""
    main = set(map(id, codec.main_holders(turn, is_result=is_result)))

    def kept(holder: Object) -> Object:
        parts = [part for part in holder["parts"] if id(holder) in main or "raw" in part]
        return holder | {"parts": parts}

    return turn.changed(kept)


def _file_part(file: codec.File, as_text: bool) -> Object:
    data = file["read"]()
    if as_text:
        with suppress(UnicodeDecodeError):
            return {"text": data.decode()}
    return {"raw": base64.b64encode(data).decode()}


def _with_references(ids: Mapping[str, str], message: Object) -> Object:
    """Return a message that refers to tasks by the ids that its receiver knows."""
    if "referenceTaskIds" not in message:
        return message
    return message | {"referenceTaskIds": [ids.get(id, id) for id in message["referenceTaskIds"]]}
