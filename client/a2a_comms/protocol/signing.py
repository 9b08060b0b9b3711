"""The request signature: one definition, used by the client to sign and by the server to check."""

import hashlib
import hmac


def signed_path(target: str) -> str:
    """The part of a request target that is signed: no query, and one trailing slash less."""
    return target.partition("?")[0].removesuffix("/")


def signature(
    secret: str, *, method: str, target: str, timestamp: str, nonce: str, body: bytes
) -> str:
    """Hex HMAC-SHA256 of a request. `target` is the path as sent, still percent-encoded."""
    head = f"{method.upper()}\n{signed_path(target)}\n{timestamp}\n{nonce}\n"
    text = head.encode(errors="surrogateescape") + body
    return hmac.new(secret.encode(), text, hashlib.sha256).hexdigest()
