"""The signatures of a webhook delivery: the server makes them, and the client checks them."""

import base64
import hashlib
import hmac

STANDARD_PREFIX = "whsec_"


def standard_key(secret: str) -> bytes:
    """Return the HMAC key for Standard Webhooks. Bad base64 after `whsec_` is a `ValueError`."""
    if not secret.startswith(STANDARD_PREFIX):
        return secret.encode()
    encoded = secret.removeprefix(STANDARD_PREFIX).rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def standard_signature(secret: str, id: str, timestamp: int | str, body: bytes) -> str:
    """Return one entry of the `webhook-signature` header."""
    signed = f"{id}.{timestamp}.".encode(errors="surrogateescape") + body
    return "v1," + base64.b64encode(hmac.digest(standard_key(secret), signed, "sha256")).decode()


def v1_signature(secret: str, body: bytes) -> str:
    """Return the `X-Webhook-Signature` header. It covers no time, so it cannot expose a replay."""
    return hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
