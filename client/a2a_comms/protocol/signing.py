"""The request signature: one definition, used by the client to sign and by the server to check."""

import hashlib
import hmac


def signed_path(target: str) -> str:
    """Return the signed part of a request target: its path, less one trailing slash."""
    return target.partition("?")[0].removesuffix("/")


def signature(
    secret: str, *, method: str, target: str, timestamp: str, nonce: str, body: bytes
) -> str:
    """Return a request's HMAC-SHA256 in hex. `target` is the path as sent, percent-encoded."""
    head = f"{method.upper()}\n{signed_path(target)}\n{timestamp}\n{nonce}\n"
    text = head.encode(errors="surrogateescape") + body
    return hmac.new(secret.encode(), text, hashlib.sha256).hexdigest()
