"""Checking a signature against a published key."""

import base64

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def decoded(text):
    return base64.urlsafe_b64decode(text + "==")


def check(jwk, signature, data):
    Ed25519PublicKey.from_public_bytes(decoded(jwk["x"])).verify(signature, data)
