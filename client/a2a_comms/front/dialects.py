"""The two versions of A2A over JSON-RPC: what to ask in each, and what an answer means."""

from dataclasses import dataclass
from typing import Any

from a2a_comms.front.parts import Part

Request = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Report:
    """Where the local agent stands. A bare message reads as a completed task without an id."""

    task_id: str | None
    context_id: str | None
    #: As 1.0 spells it, in lower case and without the prefix.
    state: str
    results: list[Part]
    remark: list[Part]
    #: What tells this status from the one before, as far as the server gives it.
    marks: frozenset[str]


class Current:
    version = "1.0"

    def send(self, message: dict[str, Any], parts: list[Part]) -> Request:
        whole = message | {"role": "ROLE_USER", "parts": parts}
        return "SendMessage", {"message": whole, "configuration": {"returnImmediately": True}}

    def get(self, task_id: str) -> Request:
        return "GetTask", {"id": task_id, "historyLength": 0}

    def cancel(self, task_id: str) -> Request:
        return "CancelTask", {"id": task_id}

    def read(self, result: Any) -> Report:
        """Raises `LookupError`, `TypeError` or `AttributeError` for another shape."""
        found = result.get("task") or result.get("message") or result
        context_id = found.get("contextId") or None
        if "status" not in found:
            parts = [self._read_part(each) for each in found["parts"]]
            return Report(None, context_id, "completed", parts, [], frozenset())
        status, artifacts = found["status"], found.get("artifacts") or []
        remark = status.get("message") or {}
        return Report(
            task_id=str(found["id"]),
            context_id=context_id,
            state=status.get("state", "").lower().removeprefix("task_state_").replace("-", "_"),
            results=[self._read_part(p) for each in artifacts for p in each.get("parts") or []],
            remark=[self._read_part(each) for each in remark.get("parts") or []],
            marks=frozenset(filter(None, [status.get("timestamp"), remark.get("messageId")])),
        )

    def _read_part(self, part: Any) -> Part:
        return {name: value for name, value in part.items() if value is not None}


class Older(Current):
    version = "0.3"

    def send(self, message: dict[str, Any], parts: list[Part]) -> Request:
        whole = message | {"kind": "message", "role": "user", "parts": list(map(_older, parts))}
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


def _older(part: Part) -> Part:
    metadata = {"metadata": part["metadata"]} if "metadata" in part else {}
    if "text" in part:
        return {"kind": "text", "text": part["text"], **metadata}
    data = part["data"] if isinstance(part["data"], dict) else {"value": part["data"]}
    return {"kind": "data", "data": data, **metadata}


def choose(card: Any) -> tuple[Current, dict[str, Any]] | None:
    """The newest version that a card offers over JSON-RPC, and the interface that offers it."""
    version = card.get("protocolVersion") or Older.version
    main = {"url": card.get("url"), "transport": card.get("preferredTransport") or "JSONRPC"}
    offered = [
        *(card.get("supportedInterfaces") or []),
        *(
            {"url": each["url"], "protocolBinding": each["transport"], "protocolVersion": version}
            for each in [main, *(card.get("additionalInterfaces") or [])]
        ),
    ]
    for dialect in (Current(), Older()):
        for each in offered:
            # The official 1.x server leaves the version out unless it is told one.
            major_minor = (each.get("protocolVersion") or Current.version).split(".")[:2]
            is_rpc = each.get("protocolBinding", "").upper() == "JSONRPC"
            if is_rpc and each.get("url") and ".".join(major_minor) == dialect.version:
                return dialect, each
    return None
