"""Checks that a webhook delivery is the platform's, and fresh."""

import hmac
import re
import time
from collections.abc import Iterable
from typing import Protocol

from a2a_comms.protocol import exact_json, webhook_signing
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.errors import BadDelivery
from a2a_comms.sdk.models import Event

_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


class Headers(Protocol):
    """A dict, or any web framework's headers."""

    def items(self) -> Iterable[tuple[str, str]]: ...


def verify_webhook(
    body: bytes | str, headers: Headers, secret: str | Iterable[str], *, tolerance: float = 300
) -> Event:
    """The event of a delivery that any of the secrets signed within `tolerance` seconds of now.

    `body` is the request's, unparsed. Raises `BadDelivery`. A delivery can arrive more than once,
    so remember the event's `id`.
    """
    secrets = usable_secrets(secret)
    if not isinstance(body, bytes | bytearray | str):
        raise InvalidInput("Give the body as it arrived, unparsed: that is what is signed.")
    data = body.encode(errors="replace") if isinstance(body, str) else bytes(body)
    id, timestamp, signatures = _signed_headers(headers)

    expected = [webhook_signing.standard_signature(each, id, timestamp, data) for each in secrets]
    if not any(hmac.compare_digest(a, b) for a in expected for b in signatures.split()):
        raise BadDelivery("The signature does not match. Check the secret.")
    age = time.time() - int(timestamp)
    if abs(age) > tolerance:
        when = f"{age:.0f} s ago" if age > 0 else f"{-age:.0f} s from now"
        raise BadDelivery(f"It is dated {when}: either it is a replay, or a clock is wrong.")
    try:
        return Event.from_json({**exact_json.loads(data.decode()), "id": id})
    except (TypeError, ValueError):
        raise BadDelivery("It is signed, but its body is not an event.") from None


def usable_secrets(secret: str | Iterable[str]) -> list[str]:
    """Return the secrets as a list. An empty one is refused, since anybody could sign with it."""
    secrets = [secret] if isinstance(secret, str) else list(secret or ())
    try:
        if secrets and all(each and webhook_signing.standard_key(each) for each in secrets):
            return secrets
    except ValueError:
        raise InvalidInput("The webhook secret is damaged: base64 must follow whsec_.") from None
    raise InvalidInput("The webhook secret is empty.")


def _signed_headers(headers: Headers) -> tuple[str, str, str]:
    found = {name.lower(): value.strip() for name, value in headers.items()}
    for name in _HEADERS:
        if not (found.get(name) and found[name].isascii()):
            raise BadDelivery(f"The {name} header is missing or malformed.")
    id, timestamp, signatures = (found[name] for name in _HEADERS)
    if not re.fullmatch(r"[0-9]{1,15}", timestamp):
        raise BadDelivery("The webhook-timestamp header is not a time in Unix seconds.")
    return id, timestamp, signatures
