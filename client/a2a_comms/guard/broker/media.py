"""Has providers generate images and speech for a handler, which gets only an id for each."""

import base64
import hashlib
import json
import os
import subprocess
from typing import Any

import httpx

from a2a_comms.guard.broker import api, enforcement, upstreams
from a2a_comms.guard.broker.api import Body, Endpoint
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.checks.tools.calls import Call, Kind
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import Provider
from a2a_comms.protocol import exact_json

_MAX_TEXT = 4000
_MAX_BYTES = 32 * 2**20
# This is the platform's default size limit for a request, less room for its other fields.
_MESSAGE_BYTES = 51_200 - 200
_PUBLISH_SECONDS = 120
_CHOICES = {"size": ["1024x1024", "1536x1024", "1024x1536"], "quality": ["medium", "low", "high"]}
_IMAGE_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8": "image/jpeg", b"RIFF": "image/webp"}


def _image(caller: Caller, body: Body) -> Body:
    for name, choices in _CHOICES.items():
        if body.setdefault(name, choices[0]) not in choices:
            raise HttpError(400, "call.malformed", f"'{name}' is one of: {', '.join(choices)}.")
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
        raise HttpError(400, "call.malformed", "'voice' is one word.")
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
        raise HttpError(400, "call.malformed", f"The text needs 1 to {_MAX_TEXT:,} characters.")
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
    caller.record("media", {"id": id, **_description(mime, data)}, redact=False)
    statement = "INSERT INTO media VALUES (?, ?, ?, ?)"
    caller.broker.database.rows(statement, id, caller.session_id, mime, data)
    return {"media_id": id}


def attach(caller: Caller, content: Body, ids: list[str]) -> tuple[Body, dict[int, str]]:
    """Return `content` with its media, and the ids, by position, of those that do not fit.

    Raises `KeyError` for an id that is not this session's.
    """
    found = [_stored(caller, id) for id in ids]
    entries = [_description(mime, data) for mime, data in found]
    content, too_large = content | {"media": entries}, {}
    for index, (_, data) in enumerate(found):
        room = _MESSAGE_BYTES - len(exact_json.dumps(content).encode(errors="replace"))
        if len(data) * 4 // 3 + 16 < room:
            entries[index]["data"] = base64.b64encode(data).decode()
        else:
            too_large[index] = ids[index]
    return content, too_large


def publish(caller: Caller, id: str) -> str:
    """Give the file to the owner's command on its stdin, and return the URL that it prints."""
    policy, (mime, data) = caller.broker.policy, _stored(caller, id)
    caller.record("media.published", {"id": id}, redact=False)
    try:
        done = subprocess.run(
            policy.media.publish,
            input=data,
            stdout=subprocess.PIPE,
            env=os.environ | {"A2A_MEDIA_TYPE": mime},
            cwd=policy.places.folder,
            timeout=_PUBLISH_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise GuardError(f"media.publish failed: {error}") from None
    if not (url := done.stdout.decode(errors="replace").strip()).startswith("http"):
        raise GuardError("media.publish printed no URL.")
    return url


def _stored(caller: Caller, id: str) -> tuple[str, bytes]:
    statement = "SELECT mime, data FROM media WHERE id = ? AND session = ?"
    if not (id.isascii() and (row := caller.broker.database.row(statement, id, caller.session_id))):
        raise KeyError(id)
    return row["mime"], row["data"]


def _description(mime: str, data: bytes) -> dict[str, Any]:
    return {"mime": mime, "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
