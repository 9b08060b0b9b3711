"""Reads what a handler printed."""

import re
from typing import Any

from a2a_comms.guard.broker.api import check_fields
from a2a_comms.guard.checks import bounded_json
from a2a_comms.protocol import decoding, exact_json

_OUTPUT_FIELDS = {"reply?": dict, "close?": str, "memory?": list, "claims?": list}
_REPLY_FIELDS = {"content": (str, dict, list), "message_type?": str, "media?": list}
_MAX_MEDIA = 10


def read(stdout: bytes, form: str) -> dict[str, Any]:
    """Return the output in the form of `output = "json"`, or raise `ValueError` with the reason."""
    try:
        text = decoding.from_utf8(stdout)
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    if re.search(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]", text):
        raise ValueError("it holds control characters")
    if not text.strip():
        return {}
    if form == "text":
        # Drop the line break that `print` adds to one line. Longer text may be a file, so it stays.
        one_line = re.fullmatch(r"([^\r\n]*)\r?\n", text)
        return {"reply": {"content": {"text": one_line[1] if one_line else text}}}
    output: dict[str, Any] = bounded_json.loads(text.strip())
    check_fields(output, _OUTPUT_FIELDS)
    exact_json.dumps(output).encode()  # raises on a lone surrogate, which cannot be stored
    if (reply := output.get("reply")) is not None:
        check_fields(reply, _REPLY_FIELDS)
        if isinstance(reply["content"], str):
            reply["content"] = {"text": reply["content"]}
        media = reply.get("media", [])
        if len(media) > _MAX_MEDIA or not all(isinstance(each, str) for each in media):
            raise ValueError(f"'media' takes up to {_MAX_MEDIA} ids")
        if media and not isinstance(reply["content"], dict):
            raise ValueError("content with media must be text or an object")
    return output
