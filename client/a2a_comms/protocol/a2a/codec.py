"""Converts between what A2A says in one turn, and a message's content, files and extras.

The content is what a plain handler reads, and each `raw` part is a file. The extras hold the rest:
the turn's objects, in which a part that lies in the content or a file is replaced by a reference,
such as `{"from": "text", "mediaType": "text/markdown"}`. docs/reference/bridge.md has the format.
"""

import mimetypes
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from a2a_comms.protocol import long_text
from a2a_comms.protocol.a2a import objects
from a2a_comms.protocol.a2a.objects import ARTIFACT, LABELS, MESSAGE, Malformed, Object, Types
from a2a_comms.protocol.parts import bare_text

#: This is a file of a message, as the API lists it.
File = Mapping[str, Any]

#: This field of a turn has the metadata of the events that brought each artifact, by its id.
ARTIFACT_UPDATES = "artifactUpdates"

_FIELDS: Types = {
    ARTIFACT_UPDATES: dict,
    "metadata": dict,
    "extensions": list,
    "acceptedOutputModes": list,
    "state": str,
    "unchanged": list,
}
_HOLDERS = ("history", "artifacts", "status", "message")
_MAX_NAME_LENGTH = 255
#: The most bytes of text that are sure to fit in a message, beside all else that it holds.
SHORT_TEXT_BYTES = 16_000
# A longer text beside the content becomes a file, for at most half of a message's usual files.
_MAX_REMARK_BYTES, _MAX_REMARK_FILES = 4000, 10
_REMARK_NAME = "remark.txt"
_FILE_SOURCES = ("file", "text_file")


@dataclass(slots=True)
class Turn:
    """A request, or what an agent has to show when it answers, asks or gives up."""

    #: A request, or a reply that has no more structure than one message.
    message: Object | None = None
    artifacts: list[Object] = field(default_factory=list)
    #: The message of a task's status.
    status: Object | None = None
    #: The agent's messages that are only in its task's history.
    history: list[Object] = field(default_factory=list)
    #: A request's `metadata`, `extensions` and `acceptedOutputModes`. A task's `metadata`, its
    #: `state` if the platform has no such state, and the ids of its `unchanged` artifacts.
    fields: Object = field(default_factory=dict)

    def holders(self) -> list[Object]:
        """Return the objects that have parts, in the order in which the parts are stored."""
        return [*self.history, *self.artifacts, *filter(None, [self.status, self.message])]

    def as_message(self) -> Object:
        """Return one message with all the parts."""
        return (self.message or {}) | {"parts": _parts_of(self.holders())}

    def changed(self, change: Callable[[Object], Object]) -> "Turn":
        """Return a copy in which each holder is changed. They are visited in their order."""
        return replace(
            self,
            history=list(map(change, self.history)),
            artifacts=list(map(change, self.artifacts)),
            status=self.status and change(self.status),
            message=self.message and change(self.message),
        )


class Upload(NamedTuple):
    data: bytes
    name: str
    media_type: str | None


class Encoded(NamedTuple):
    content: Any
    files: list[Upload]
    extras: Object | None


def encode(
    turn: Turn, *, is_result: bool = True, is_one_text: bool = False, takes_files: bool = True
) -> Encoded:
    """The content is a result's artifacts. Otherwise, as for a question, its status comes first.

    With `is_one_text`, content that would be several texts is one, and the extras have the cuts.
    """
    if turn.message and turn == Turn({"parts": turn.message["parts"][:1]}):
        [part] = turn.message["parts"]
        if bare_text(part) is not None:  # Most messages are plain text, so this saves their time.
            return Encoded(part, [], None)
    main, remarks = _placed(turn, is_result=is_result, takes_files=takes_files)
    as_text_file = set(map(id, remarks))
    parts = _parts_of(turn.holders())
    files = [_upload(part) for part in parts if "raw" in part or id(part) in as_text_file]
    inline = [part for part in _parts_of(main) if "raw" not in part]
    cut = inline[:-1] if is_one_text and all("text" in part for part in inline) else []
    whole = [{"text": "".join(part["text"] for part in inline)}] if cut else inline
    content, source = _content(whole, files)
    in_content, is_cut = set(map(id, main)), set(map(id, cut))

    def referring(holder: Object) -> Object:
        where = source if id(holder) in in_content else None
        references = [
            _reference(part, "text_file" if id(part) in as_text_file else where)
            | ({"length": len(part["text"])} if id(part) in is_cut else {})
            for part in holder["parts"]
        ]
        return holder | {"parts": references}

    outline = turn.changed(referring)
    extras = {name: value for name in _HOLDERS if (value := getattr(outline, name))}
    if len(holders := outline.holders()) == 1:
        labels = [{"name": each.name, "media_type": each.media_type} for each in files]
        if holders[0]["parts"] == _usual_references(content, labels):
            del holders[0]["parts"]
    # Extras that name no holder stand for one plain message, so a turn without any must say so.
    if extras == {"message": {}}:
        extras = {}
    elif not extras:
        extras = {"artifacts": []}
    return Encoded(content, files, extras | turn.fields or None)


def decode(
    content: Any,
    files: Sequence[File],
    extras: Any,
    read: Callable[[File, bool], Object],
    *,
    may_cut: bool = True,
) -> Turn:
    """Any long text must have been restored. Without `may_cut`, the first of its parts has it all.

    `read` returns a file as a part: `raw` or `url`, or `text` if asked for that and it is one.

    Any agent can write extras. They are ignored unless they are well formed and refer to all of the
    content and the files exactly once, so they can neither hide nor multiply either.
    """
    outline = None
    if extras:
        with suppress(Malformed):
            outline = _read_outline(extras, content, files)
    if outline is None:
        if not files and (text := bare_text(content)) is not None:
            return Turn({"parts": [{"text": text}]})
        outline = Turn({"parts": _usual_references(content, files)})
    parts, unread = deque(_listed_parts(content) or ()), deque(files)
    taken = 0

    def filled(part: Object) -> Object:
        nonlocal taken
        labels = {name: part[name] for name in LABELS if name in part}
        match source := part.get("from"):
            case "text":
                start, is_cut = taken, may_cut and "length" in part
                taken = start + part["length"] if is_cut else len(content["text"])
                return {"text": content["text"][start:taken], **labels}
            case "data":
                return {"data": content, **labels}
            case "parts":
                return parts.popleft()
            case "file" | "text_file":
                return read(unread.popleft(), source == "text_file") | labels
        return part

    return outline.changed(lambda holder: holder | {"parts": list(map(filled, holder["parts"]))})


def _parts_of(holders: Sequence[Object]) -> list[Object]:
    return [part for holder in holders for part in holder["parts"]]


def main_holders(turn: Turn, *, is_result: bool) -> list[Object]:
    """Return the holders that have the result, the question or the cause of a failure."""
    status = [turn.status] if turn.status else []
    main = (turn.artifacts or status) if is_result else (status or turn.artifacts)
    return main or turn.holders()[-1:]


def _placed(turn: Turn, *, is_result: bool, takes_files: bool) -> tuple[list[Object], list[Object]]:
    """Return the holders whose parts become the content, and the other texts that become files."""
    everything = turn.holders()
    if len(everything) < 2:
        return everything, []
    main = main_holders(turn, is_result=is_result)
    chosen = set(map(id, main))
    beside = _parts_of([each for each in everything if id(each) not in chosen])
    sizes = [(part, long_text.json_size(part["text"])) for part in beside if "text" in part]
    if (total := sum(size for _, size in sizes)) <= SHORT_TEXT_BYTES:
        return main, []
    long = [(part, size) for part, size in sizes if _MAX_REMARK_BYTES < size <= long_text.MAX_BYTES]
    left = total - sum(size for _, size in long)
    if takes_files and left <= SHORT_TEXT_BYTES and len(long) <= _MAX_REMARK_FILES:
        return main, [part for part, _ in long]
    return everything, []


def _content(parts: list[Object], files: Sequence[Upload]) -> tuple[Any, str]:
    """Return the content for these parts, and the word by which a reference names it."""
    match parts:
        case []:
            return {}, "parts"
        case [{"text": text}]:
            return {"text": text}, "text"
        case [{"data": dict() | list() as data}]:
            # Beside a file, data that looks like the marker of a long text could be taken for one.
            if not (long_text.digests(data) and (files or "parts" in data)):
                return data, "data"
    return {"parts": parts}, "parts"


def _upload(part: Object) -> Upload:
    """A label that a file cannot have is still kept, in the extras."""
    if "text" in part:
        return Upload(part["text"].encode(), _REMARK_NAME, long_text.MEDIA_TYPE)
    media_type, name = _as_label(part.get("mediaType", "")), _as_label(part.get("filename", ""))
    name = name or f"file{mimetypes.guess_extension(media_type.partition(';')[0]) or ''}"
    return Upload(objects.from_base64(part["raw"]), name, media_type or None)


def _as_label(text: str) -> str:
    return text.replace("\0", "").strip()[:_MAX_NAME_LENGTH]


def _reference(part: Object, source: str | None) -> Object:
    """Return what stands for a part in the extras. With no `source`, it is not in the content."""
    if "raw" in part:
        source = "file"
    elif source is None:
        return part
    labels = {} if source == "parts" else {name: part[name] for name in LABELS if name in part}
    return {"from": source, **labels}


def _usual_references(content: Any, files: Sequence[File]) -> list[Object]:
    """Return how a message reads if its extras say nothing else: the content, then each file."""
    references: list[Object] = []
    if bare_text(content) is not None:
        references = [{"from": "text"}]
    elif parts := _listed_parts(content):
        references = [{"from": "parts"}] * len(parts)
    elif content != {} or not files:
        references = [{"from": "data"}]
    for file in files:
        media_type = {"mediaType": file["media_type"]} if file["media_type"] else {}
        references.append({"from": "file", "filename": file["name"], **media_type})
    return references


def _listed_parts(content: Any) -> list[Object] | None:
    """Return the parts of `{"parts": [...]}` if all are valid and reading them drops no value."""
    match content:
        case {"parts": list(given), **rest} if not rest:
            with suppress(Malformed):
                parts = list(map(objects.read_part, given))
                if list(map(_values_set, parts)) == list(map(_values_set, given)):
                    return parts
    return None


def _values_set(part: Object) -> int:
    return sum(each not in (None, "") for each in part.values())


def _read_outline(extras: Any, content: Any, files: Sequence[File]) -> Turn:
    def read(name: str, types: Types) -> Iterator[Object]:
        given = extras.get(name)
        for each in given if isinstance(given, list) else [given] * (given is not None):
            yield objects.read_holder(each, types, _read_reference)

    fields = objects.read_fields(extras, _FIELDS)
    outline = Turn(
        message=next(read("message", MESSAGE), None),
        artifacts=list(read("artifacts", ARTIFACT)),
        status=next(read("status", MESSAGE), None),
        history=list(read("history", MESSAGE)),
        fields=fields,
    )
    if extras.keys().isdisjoint(_HOLDERS):
        outline.message = {"parts": []}
    holders = outline.holders()
    if len(holders) == 1 and not holders[0]["parts"]:
        holders[0]["parts"] = _usual_references(content, files)
    if not (all(each["parts"] for each in holders) and _refers_to_all(holders, content, files)):
        raise Malformed("must refer to the content and to each file once")
    return outline


def _read_reference(given: Any) -> Object:
    if (source := objects.member(given, "from")) is None:
        return objects.read_part(given)
    length = given.get("length") if source == "text" else None
    if length is not None and not (type(length) is int and length >= 0):
        raise Malformed("must be a whole number", "length")
    cut = {} if length is None else {"length": length}
    return {"from": source, **objects.read_fields(given, LABELS), **cut}


def _refers_to_all(holders: Sequence[Object], content: Any, files: Sequence[File]) -> bool:
    references = [part for part in _parts_of(holders) if "from" in part]
    to_content = [each for each in references if each["from"] not in _FILE_SOURCES]
    if len(references) - len(to_content) != len(files):
        return False
    match sources := [each["from"] for each in to_content]:
        case []:
            return bool(content == {})
        case ["data"]:
            return True
        case ["text", *_] if all(each == "text" for each in sources):
            *cut, is_last_cut = ("length" in each for each in to_content)
            return bare_text(content) is not None and all(cut) and not is_last_cut
    return sources == ["parts"] * len(_listed_parts(content) or ())
