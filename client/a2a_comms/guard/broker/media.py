"""Has providers generate images and speech for a handler, which gets only an id for each."""

import base64
import hashlib
import json
import os
from typing import Any

import httpx

from a2a_comms.guard.broker import api, enforcement, upstreams
from a2a_comms.guard.broker.api import Body, Endpoint
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.checks.tools.calls import Call, Kind
from a2a_comms.guard.policy.model import Provider

_MAX_TEXT = 4000
_MAX_BYTES = 32 * 2**20
_CHOICES = {"size": ["1024x1024", "1536x1024", "1024x1536"], "quality": ["medium", "low", "high"]}
_IMAGE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8": "image/jpeg", b"RIFF": "image/webp"}
_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp", "audio/mpeg": ".mp3"}


def _image(caller: Caller, body: Body) -> Body:
    for name, choices in _CHOICES.items():
        if body.setdefault(name, choices[0]) not in choices:
            raise api.malformed(f"'{name}' is one of: {', '.join(choices)}.")
    provider = _admit(caller, "image", "images", body["prompt"], body)
    try:
        made = json.loads(_call_provider(caller, provider, "/images/generations", body))["data"][0]
        data, revised = base64.b64decode(made["b64_json"]), made.get("revised_prompt")
    except (ValueError, LookupError, TypeError):
        raise HttpError(502, "upstream.failed", "The provider's answer held no image.") from None
    types = (mime for start, mime in _IMAGE_TYPES.items() if data.startswith(start))
    answer = _store(caller, next(types, "application/octet-stream"), data)
    return answer | ({"revised_prompt": revised} if isinstance(revised, str) else {})


def _speech(caller: Caller, body: Body) -> Body:
    if not (voice := body.get("voice", "alloy")).isidentifier() or len(voice) > 64:
        raise api.malformed("'voice' is one word.")
    provider = _admit(caller, "speech", "speech", body["text"], body)
    payload = {"input": body["text"], "voice": voice, "response_format": "mp3"}
    return _store(caller, "audio/mpeg", _call_provider(caller, provider, "/audio/speech", payload))


IMAGE = Endpoint(_image, {"prompt": str, "size?": str, "quality?": str}, is_relayed=True)
SPEECH = Endpoint(_speech, {"text": str, "voice?": str}, is_relayed=True)


def _admit(caller: Caller, name: str, allowance: str, text: str, body: Body) -> Provider:
    provider: Provider | None = getattr(caller.broker.policy.media, name)
    if not provider:
        raise HttpError(404, "media.unset", f"The policy has no provider for {name}.")
    if not 0 < len(text.strip()) <= len(text) <= _MAX_TEXT:
        raise api.malformed(f"The text needs 1 to {_MAX_TEXT:,} characters.")
    if finding := enforcement.check_outbound(caller, body):
        api.require(enforcement.enforce(caller, finding, name, body))
    api.require(enforcement.judge(caller, Call(Kind.MEDIA, name, input=body)))
    api.spend(caller, allowance)
    return provider


def _call_provider(caller: Caller, provider: Provider, path: str, payload: Body) -> bytes:
    has_path = provider.upstream.count("/") > 2
    request = httpx.Request(
        "POST",
        provider.upstream + ("" if has_path else "/v1") + path,
        headers={
            "authorization": f"Bearer {provider.key.reveal()}",
            "content-type": "application/json",
        },
        content=json.dumps(payload | {"model": provider.model}),
    )
    with caller.broker.upstreams.ask(request) as response:
        if not response.is_success:
            raise HttpError(
                502, "upstream.failed", f"The provider answered {response.status_code}."
            )
        return upstreams.read(response, _MAX_BYTES)


def _store(caller: Caller, mime: str, data: bytes) -> Body:
    id = f"media:{os.urandom(16).hex()}"
    caller.record("media", {"id": id, **description(mime, data)}, redact=False)
    statement = "INSERT INTO media VALUES (?, ?, ?, ?)"
    caller.broker.database.rows(statement, id, caller.session_id, mime, data)
    caller.media.append(id)
    return {"media_id": id}


def stored(caller: Caller, id: str) -> tuple[str, bytes]:
    """Return the media type and the bytes, or raise `KeyError` if the id is not this session's."""
    statement = "SELECT mime, data FROM media WHERE id = ? AND session = ?"
    if not (id.isascii() and (row := caller.broker.database.row(statement, id, caller.session_id))):
        raise KeyError(id)
    return row["mime"], row["data"]


def description(mime: str, data: bytes) -> dict[str, Any]:
    return {"mime": mime, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def file_name(mime: str, number: int) -> str:
    kind = "speech" if mime.startswith("audio/") else "image"
    return f"{kind}-{number}{_SUFFIXES.get(mime, '')}"
