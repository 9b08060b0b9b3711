"""The platform's keys: one chain for all nodes, to which the database alone can add nothing."""

import hashlib

import pytest
from django.test import override_settings

from audit import signing_keys
from core import encryption
from core.actors import Actor, Kind
from core.refusals import Refusal
from core.scopes import acting_as
from tests.support.promises.signing_keys import check, decoded


def test_an_agents_request_can_sign_with_the_newest_published_key(alpha):
    with acting_as(Actor(Kind.AGENT, alpha.name, alpha.id)):
        kid, signature = signing_keys.sign(b"data")

    newest = signing_keys.jwks()["keys"][0]
    check(newest, signature, b"data")
    members = f'{{"crv":"Ed25519","kty":"OKP","x":"{newest["x"]}"}}'
    assert kid == newest["kid"]
    assert decoded(kid) == hashlib.sha256(members.encode()).digest()
    assert "d" not in newest


def test_only_an_admin_rotates(new_operator):
    member = new_operator()

    with pytest.raises(Refusal, match="Only an admin"):
        signing_keys.rotate(Actor(Kind.OPERATOR, member.name, member.id))


def test_a_key_planted_in_the_database_is_neither_published_nor_used(instance):
    before = signing_keys.jwks()
    with override_settings(A2A_ENCRYPTION_KEYS=["x" * 32]):
        foreign = encryption.encrypt(bytes(32), context="signing key 1000")
    (copied,) = instance.column("SELECT encrypted_seed FROM audit_signingkey WHERE number = 1")

    for number, seed in enumerate([foreign, copied, "plain", "v1::"], 1000):
        instance.sql(
            "INSERT INTO audit_signingkey (number, encrypted_seed) VALUES (%s, %s)", number, seed
        )
    try:
        signing_keys.renew_secrets()
        assert signing_keys.jwks() == before
        assert signing_keys.sign(b"data")[0] == before["keys"][0]["kid"]
    finally:
        instance.sql("DELETE FROM audit_signingkey WHERE number >= 1000")
