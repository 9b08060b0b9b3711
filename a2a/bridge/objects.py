"""Tasks, their updates and their push configs, as A2A 1.0 writes them."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from a2a.bridge.files import outgoing
from a2a_comms.protocol.a2a.codec import ARTIFACT_UPDATES, Turn
from a2a_comms.protocol.a2a.objects import Object
from contracts.models import Message, Task, TaskState
from contracts.tasks.snapshots import TaskSnapshot
from core import exact_json
from core.actors import Actor
from core.times import computed_time
from webhooks.push import Config, state_name

_METADATA_WITHHELD = (
    "This contract has a schema, so the agent was given only the content of the parts: no "
    "metadata or other field, and no messageId that is more than a short identifier."
)
# A reply's extras can name a state of A2A that the platform keeps as one of its own.
_FINER_STATES: dict[str, str] = {
    TaskState.INPUT_REQUIRED: "TASK_STATE_AUTH_REQUIRED",
    TaskState.FAILED: "TASK_STATE_CANCELED",
}


class _Said(NamedTuple):
    """A message of a task, and A2A's objects for it."""

    task: Task
    message: Message
    turn: Turn

    @property
    def state(self) -> str:
        return self.message.task_state or TaskState.WORKING

    @property
    def is_reply(self) -> bool:
        return not self.message.envelope

    @property
    def task_metadata(self) -> Object:
        return self.turn.fields.get("metadata", {}) if self.is_reply else {}

    def artifacts(self) -> list[Object]:
        """A plain reply that completes its task is one artifact."""
        if not self.is_reply:
            return []
        found, id = self.turn.artifacts, self.message.id
        shown = [{"artifactId": f"{id}-{index}", **each} for index, each in enumerate(found)]
        if (reply := self.turn.message) and self.state == TaskState.COMPLETED:
            names = ("parts", "metadata", "extensions")
            fields = {name: reply[name] for name in names if name in reply}
            shown.append({"artifactId": id, **fields, **self._redaction()})
        return shown

    def status(self, at: datetime) -> Object:
        turn, name = self.turn, state_name(self.state)
        if not self.is_reply:
            return _status(name, at, None)
        if self.state in _FINER_STATES and turn.fields.get("state") == _FINER_STATES[self.state]:
            name = _FINER_STATES[self.state]
        remark = turn.status or (turn.message if self.state != TaskState.COMPLETED else None)
        return _status(name, at, remark and self._as_message(remark))

    def remarks(self) -> list[Object]:
        """Return the messages that a reply has only for the task's history."""
        earlier = enumerate(self.turn.history if self.is_reply else ())
        return [self._as_message(each, f"-{index}") for index, each in earlier]

    def history(self) -> list[Object]:
        turn = self.turn
        if not self.is_reply:
            return [self._request()]
        main = turn.message or turn.status
        # A reply that leaves its task working has answered an earlier request, and shows only here.
        if turn.artifacts and (not main or self.state in (TaskState.COMPLETED, TaskState.WORKING)):
            main = {"parts": [part for each in turn.artifacts for part in each["parts"]]}
        return [*self.remarks(), self._as_message(main)] if main else self.remarks()

    def _request(self) -> Object:
        envelope = exact_json.loads((self.message.envelope or "").encode())
        given = {"messageId": envelope.get("message_id"), "metadata": envelope.get("metadata")}
        shown = self._as_message(self.turn.as_message()) | {"role": "ROLE_USER"}
        return shown | {name: each for name, each in given.items() if each}

    def _as_message(self, holder: Object, suffix: str = "") -> Object:
        usual = {"messageId": f"{self.message.id}{suffix}", "role": "ROLE_AGENT"}
        return usual | _about(self.task) | holder | self._redaction()

    def _redaction(self) -> Object:
        return {"metadata": {"redacted": True}} if self.message.redacted_at else {}


def task(
    reader: Actor,
    snapshot: TaskSnapshot,
    history_length: int | None = None,
    *,
    with_artifacts: bool = True,
) -> Object:
    found, latest = snapshot.task, _latest(reader, snapshot)
    own = {"turnsRemaining": snapshot.turns_remaining} | _progress_metadata(found)
    shown: Object = {
        "id": found.id,
        "contextId": found.conversation_id,
        "status": _present_status(found, latest),
        "metadata": latest.task_metadata | own if latest else own,
    }
    if found.is_metadata_withheld:
        shown["metadata"]["notice"] = _METADATA_WITHHELD
    if with_artifacts and latest and (artifacts := latest.artifacts()):
        shown["artifacts"] = artifacts
    if latest and history_length != 0:
        shown["history"] = _history(reader, snapshot, latest, history_length)
    return shown


def updates(
    reader: Actor, snapshot: TaskSnapshot, known: Task, *, is_send: bool
) -> Iterator[tuple[str, Object]]:
    """Yield the events of a task's messages, progress and end, each with the state after it.

    They come from what is stored, so every stream has them in one order. Only the latest progress
    is stored, so a slow stream may skip some. A send's stream leaves out the artifacts that its
    client got before its follow-up, since a client may show each artifact as it arrives.
    """
    found = snapshot.task
    if found.state == TaskState.SUBMITTED:
        return  # All its requests are still held.
    for message in snapshot.all_messages():
        said = _said(reader, found, message)
        shown = set(said.turn.fields.get("unchanged", ()) if is_send else ())
        events = _events_before_status(said, shown, known.progress_text)
        yield from ((TaskState.WORKING, event) for event in events)
        yield said.state, _update(found, said.status(message.created_at), said.task_metadata)
    has_new_progress = _is_progress_latest(found) and found.progress_at != known.progress_at
    if found.has_ended or has_new_progress or found.awaits_owner != known.awaits_owner:
        yield found.state, status_update(reader, snapshot)


def status_update(reader: Actor, snapshot: TaskSnapshot) -> Object:
    found = snapshot.task
    status = _present_status(found, _latest(reader, snapshot))
    return _update(found, status, _progress_metadata(found))


def push_config(config: Config) -> Object:
    shown: Object = {"id": config.id, "taskId": config.task_id, "url": config.url}
    if config.token:
        shown["token"] = config.token
    if config.scheme:
        shown["authentication"] = {"scheme": config.scheme}
    return shown


def _about(found: Task) -> Object:
    return {"taskId": found.id, "contextId": found.conversation_id}


def _said(reader: Actor, found: Task, message: Message) -> _Said:
    return _Said(found, message, outgoing.turn_of(reader, message))


def _latest(reader: Actor, snapshot: TaskSnapshot) -> _Said | None:
    return _said(reader, snapshot.task, snapshot.messages[-1]) if snapshot.messages else None


def _history(
    reader: Actor, snapshot: TaskSnapshot, latest: _Said, length: int | None
) -> Iterable[Object]:
    """Return a list, unless the snapshot is too long for memory."""
    said = (
        latest if each is latest.message else _said(reader, snapshot.task, each)
        for each in snapshot.all_messages()
    )
    if not snapshot.earlier:
        return [message for each in said for message in each.history()][-(length or 0) :]
    # A long snapshot already has `length` messages, so each of them may show only one.
    return (message for each in said for message in each.history()[-1 if length else 0 :])


def _events_before_status(said: _Said, shown: set[str], progress: str | None) -> Iterator[Object]:
    found = said.task
    artifacts = [each for each in said.artifacts() if each["artifactId"] not in shown]
    remarks: list[Object | None] = [*_not_yet_streamed(said.remarks(), progress)]
    if artifacts and said.task_metadata and not remarks:
        remarks = [None]  # A client may need the task's metadata to read its artifacts.
    for remark in remarks:
        status = _status(state_name(TaskState.WORKING), said.message.created_at, remark)
        yield _update(found, status, said.task_metadata)
    for artifact in artifacts:
        update = _about(found) | {"artifact": artifact, "lastChunk": True}
        metadata = said.turn.fields.get(ARTIFACT_UPDATES, {}).get(artifact["artifactId"])
        beside = {"metadata": metadata} if isinstance(metadata, dict) else {}
        yield {"artifactUpdate": update | beside}


def _not_yet_streamed(remarks: list[Object], progress: str | None) -> list[Object]:
    """Leave out the plain texts up to the one that the stream last had as progress."""
    texts = [each["parts"][0].get("text") if not each["parts"][1:] else None for each in remarks]
    passed = texts.index(progress) + 1 if progress and progress in texts else 0
    return [each for at, each in enumerate(remarks) if at >= passed or texts[at] is None]


def _update(found: Task, status: Object, metadata: Object) -> Object:
    update = _about(found) | {"status": status}
    return {"statusUpdate": update | {"metadata": metadata} if metadata else update}


def _present_status(found: Task, latest: _Said | None) -> Object:
    at, message = found.updated_at, None
    if found.end_reason:
        message = _text_message(found, "end", found.end_reason)
    elif found.progress_at and _is_progress_latest(found):
        at = found.progress_at
        if found.progress_text:
            message = _text_message(found, f"progress-{at:%Y%m%d%H%M%S%f}", found.progress_text)
    elif latest and latest.message.task_state == found.state:
        return latest.status(at) | {"state": state_name(found.finer_state or found.state)}
    return _status(state_name(found.state), at, message)


def _is_progress_latest(found: Task) -> bool:
    """Return whether a working task has reported progress since its last message."""
    is_working = found.state == TaskState.WORKING
    return is_working and found.progress_at is not None and found.progress_at > found.updated_at


def _progress_metadata(found: Task) -> Object:
    metadata: Object = {"waitingFor": "owner"} if found.waiting_for == "owner" else {}
    if _is_progress_latest(found) and found.progress_fraction is not None:
        metadata["fraction"] = found.progress_fraction
    return metadata


def _text_message(found: Task, name: str, text: str) -> Object:
    """Return a status's message for a text that is no turn of the contract."""
    content = {"role": "ROLE_AGENT", "parts": [{"text": text}]}
    return {"messageId": f"{found.id}-{name}", **_about(found), **content}


def _status(name: str, at: datetime, message: Object | None) -> Object:
    status: Object = {"state": name, "timestamp": computed_time(at)}
    return status | {"message": message} if message else status
