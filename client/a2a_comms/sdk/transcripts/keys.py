"""Sets of the platform's public keys, and which later keys they vouch for."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from a2a_comms.protocol import transcript_format
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.protocol.transcript_format import Record, base64url, canonical, from_base64url

#: JWKs by their thumbprints.
KeySet = dict[str, Record]


def from_jwks(jwks: object, source: str) -> KeySet:
    """Return the Ed25519 keys of a JWKS or of a lone JWK, and skip keys of other kinds."""
    listed = jwks.get("keys", [jwks]) if isinstance(jwks, dict) else None
    found = usable(listed if isinstance(listed, list) else [])
    if not found:
        raise InvalidInput(
            f"{source} holds no usable Ed25519 key. It should be a copy of the platform's "
            "/.well-known/jwks.json."
        )
    return found


def usable(jwks: Iterable[Any]) -> KeySet:
    """Index the valid keys by their RFC 7638 thumbprints, never by the `kid` that they claim."""
    found: KeySet = {}
    for jwk in jwks:
        try:
            members = {name: jwk[name] for name in ("crv", "kty", "x")}
            _public(jwk)
        except (KeyError, TypeError, ValueError):
            continue
        if (members["kty"], members["crv"]) == ("OKP", "Ed25519"):
            found[base64url(sha256(canonical(members)).digest())] = jwk
    return found


def has_signed(jwk: Record, data: bytes, signature: str) -> bool:
    try:
        _public(jwk).verify(from_base64url(signature), data)
    except (InvalidSignature, ValueError):
        return False
    return True


def vouched_for(kid: str, trusted: KeySet, offered: KeySet) -> Record | None:
    """Return the key if it is trusted, or if endorsements lead to it from a trusted key."""
    known = offered | trusted
    return known[kid] if any(each in trusted for each in lineage(kid, known)) else None


def lineage(kid: str, known: KeySet) -> Iterator[str]:
    """Yield the key's id, then that of its endorser, and so on while the endorsements hold."""
    passed = set()
    while kid in known and kid not in passed:
        yield kid
        passed.add(kid)
        match known[kid].get("a2a_endorsed_by"):
            case {"kid": str(elder), "signature": str(signature)} if elder in known:
                if has_signed(known[elder], transcript_format.endorsed_bytes(kid), signature):
                    kid = elder


def _public(jwk: Record) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(from_base64url(jwk["x"]))
