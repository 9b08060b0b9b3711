"""The two versions of A2A over JSON-RPC: what to ask in each, and what an answer means."""

from dataclasses import dataclass
from typing import Any

from a2a_comms.protocol.parts import Part

Request = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class TaskSnapshot:
    """The local task's state. A bare message counts as a completed task without an id."""

    task_id: str | None
    context_id: str | None
    #: The state as A2A 1.0 spells it, in lower case and without the prefix.
    state: str
    results: list[Part]
    status_message: list[Part]
    #: The status's timestamp and message id, if given, which tell it from the one before.
    marks: frozenset[str]


class Version1:
    version = "1.0"

    def send(self, message: dict[str, Any], parts: list[Part]) -> Request:
        whole = message | {"role": "ROLE_USER", "parts": parts}
        return "SendMessage", {"message": whole, "configuration": {"returnImmediately": True}}

    def get(self, task_id: str) -> Request:
        return "GetTask", {"id": task_id, "historyLength": 0}

    def cancel(self, task_id: str) -> Request:
        return "CancelTask", {"id": task_id}

    def read(self, result: Any) -> TaskSnapshot:
        """Read a result. Another shape raises `LookupError`, `TypeError` or `AttributeError`."""
        found = result.get("task") or result.get("message") or result
        context_id = found.get("contextId") or None
        if "status" not in found:
            parts = [self._read_part(each) for each in found["parts"]]
            return TaskSnapshot(None, context_id, "completed", parts, [], frozenset())
        status, artifacts = found["status"], found.get("artifacts") or []
        status_message = status.get("message") or {}
        return TaskSnapshot(
            task_id=str(found["id"]),
            context_id=context_id,
            state=status.get("state", "").lower().removeprefix("task_state_").replace("-", "_"),
            results=[self._read_part(p) for each in artifacts for p in each.get("parts") or []],
            status_message=[self._read_part(each) for each in status_message.get("parts") or []],
            marks=frozenset(
                filter(None, [status.get("timestamp"), status_message.get("messageId")])
            ),
        )

    def _read_part(self, part: Any) -> Part:
        return {name: value for name, value in part.items() if value is not None}


class Version03(Version1):
    version = "0.3"

    def send(self, message: dict[str, Any], parts: list[Part]) -> Request:
        whole = message | {
            "kind": "message",
            "role": "user",
            "parts": list(map(_part_in_03, parts)),
        }
        return "message/send", {"message": whole, "configuration": {"blocking": False}}

    def get(self, task_id: str) -> Request:
        return "tasks/get", {"id": task_id}

    def cancel(self, task_id: str) -> Request:
        return "tasks/cancel", {"id": task_id}

    def _read_part(self, part: Any) -> Part:
        file = part.get("file") or {}
        kept = {name: part.get(name) for name in ("text", "data", "metadata")}
        return super()._read_part(kept | {new: file.get(old) for old, new in _FILE.items()})


_FILE = {"bytes": "raw", "uri": "url", "mimeType": "mediaType", "name": "filename"}


def _part_in_03(part: Part) -> Part:
    metadata = {"metadata": part["metadata"]} if "metadata" in part else {}
    if "text" in part:
        return {"kind": "text", "text": part["text"], **metadata}
    data = part["data"] if isinstance(part["data"], dict) else {"value": part["data"]}
    return {"kind": "data", "data": data, **metadata}


def choose(card: Any) -> tuple[Version1, dict[str, Any]] | None:
    """Return the newest version that a card offers over JSON-RPC, with its interface."""
    version = card.get("protocolVersion") or Version03.version
    main = {"url": card.get("url"), "transport": card.get("preferredTransport") or "JSONRPC"}
    offered = [
        *(card.get("supportedInterfaces") or []),
        *(
            {"url": each["url"], "protocolBinding": each["transport"], "protocolVersion": version}
            for each in [main, *(card.get("additionalInterfaces") or [])]
        ),
    ]
    for protocol in (Version1(), Version03()):
        for each in offered:
            # The official 1.x server leaves the version out unless it is told one.
            major_minor = (each.get("protocolVersion") or Version1.version).split(".")[:2]
            is_rpc = each.get("protocolBinding", "").upper() == "JSONRPC"
            if is_rpc and each.get("url") and ".".join(major_minor) == protocol.version:
                return protocol, each
    return None
