"""A request's parts as a message's payload: its `raw` parts and its long texts become files."""

import re
from typing import Any, NamedTuple

from django.conf import settings

from a2a_comms.protocol import exact_json as client_json
from a2a_comms.protocol import long_text
from a2a_comms.protocol.a2a import codec
from a2a_comms.protocol.a2a.codec import Turn, Upload
from a2a_comms.protocol.a2a.objects import Object
from contracts.files import limits, uploads
from core import db, exact_json
from core.actors import Actor
from core.refusals import Code, Refusal

_TEXT_OR_FILE = re.compile(rb'"(?:text|raw|bytes)"\s*+:\s*+"((?:[^"\\]++|\\.)*+)')


class Payload(NamedTuple):
    content: Any
    files: list[Object]
    extras: Object | None


def require_small_but_for_parts(body: bytes) -> None:
    """Refuse a large body unless its texts and files make it so, since all else is slow to read."""
    exempt = 0
    for found in _TEXT_OR_FILE.finditer(body):
        if found.start(1) - exempt > settings.A2A_MAX_BODY_BYTES:
            break
        exempt += found.end(1) - found.start(1)
    if len(body) - exempt > settings.A2A_MAX_BODY_BYTES:
        raise too_large()


def too_large() -> Refusal:
    limit = settings.A2A_MAX_BODY_BYTES
    message = (
        f"The body is larger than the limit of {limit} bytes. Only texts and files do not count, "
        "so send large data as a file, in a raw part."
    )
    return Refusal(Code.BODY_TOO_LARGE, message, limit_bytes=limit)


async def payload(actor: Actor, turn: Turn, beside: list[Any], *, is_large: bool) -> Payload:
    """Upload the request's files. `beside` is what else is stored, and shares the body's limit."""
    if not is_large:
        content, files, extras = codec.encode(turn)
        if not files and _excess(content, extras, beside) <= 0:
            return Payload(content, [], extras)
    return await db.in_thread(None, _with_uploads, actor, turn, beside)


def explained(refusal: Refusal, content: Any) -> Refusal:
    """Tell a caller that sent only text why it is refused for a file."""
    if refusal.code is Code.FILE_LIMIT and long_text.digests(content):
        limit = settings.A2A_MAX_BODY_BYTES
        refusal.args = (f"Text past the limit of {limit} bytes travels as a file. {refusal}",)
    return refusal


def _with_uploads(actor: Actor, turn: Turn, beside: list[Any]) -> Payload:
    content, files, extras = codec.encode(turn)
    if (size := sum(len(each.data) for each in files)) > (most := settings.A2A_INLINE_FILE_BYTES):
        message = (
            f"A request's raw parts may have {most} bytes (A2A_INLINE_FILE_BYTES), and these have "
            f"{size}. Send a larger file as a url part, or with `a2a ask --attach`."
        )
        raise limits.file_limit("A2A_INLINE_FILE_BYTES", message)
    content, texts = _fitted(content, extras, beside)
    files += [Upload(each, long_text.NAME, long_text.MEDIA_TYPE) for each in texts]
    limits.require_count(len(files))
    attached = [
        {"sha256": uploads.put(actor, data).sha256, "name": name, "media_type": media_type}
        for data, name, media_type in files
    ]
    return Payload(content, attached, extras)


def _fitted(content: Any, extras: Object | None, beside: list[Any]) -> tuple[Any, list[bytes]]:
    """Return the content within the limit of a message, and the texts that were moved out of it."""
    if (excess := _excess(content, extras, beside)) <= 0:
        return content, []
    # The client's JSON and the server's each have their own type for an exact number.
    text = exact_json.dumps(content)
    shortened, texts = long_text.move_out(client_json.loads(text.decode()), len(text) - excess)
    content = exact_json.loads(client_json.dumps(shortened).encode())
    if _excess(content, extras, beside) > 0:
        limit = settings.A2A_MAX_BODY_BYTES
        message = (
            f"Apart from its files, a message may have {limit} bytes. Send large data as a file, "
            "in a contract that takes files."
        )
        raise Refusal(Code.BODY_TOO_LARGE, message, limit_bytes=limit)
    return content, texts


def _excess(content: Any, extras: Object | None, beside: list[Any]) -> int:
    return len(exact_json.dumps([content, extras, *beside])) - int(settings.A2A_MAX_BODY_BYTES)
