"""The signatures of a webhook delivery: the server makes them, and the client checks them."""

import base64
import hashlib
import hmac

STANDARD_PREFIX = "whsec_"


def standard_key(secret: str) -> bytes:
    """The HMAC key for Standard Webhooks. Raises `ValueError` for bad base64 after `whsec_`."""
    if not secret.startswith(STANDARD_PREFIX):
        return secret.encode()
    encoded = secret.removeprefix(STANDARD_PREFIX).rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def standard_signature(secret: str, id: str, timestamp: int | str, body: bytes) -> str:
    """One entry of the `webhook-signature` header."""
    signed = f"{id}.{timestamp}.".encode(errors="surrogateescape") + body
    return "v1," + base64.b64encode(hmac.digest(standard_key(secret), signed, "sha256")).decode()


def v1_signature(secret: str, body: bytes) -> str:
    """The `X-Webhook-Signature` header. It covers no time, so it cannot expose a replay."""
    return hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
