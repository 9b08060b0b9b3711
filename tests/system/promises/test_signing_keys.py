"""The platform's keys: one chain for all nodes, to which the database alone can add nothing."""

from itertools import pairwise

from audit import signing_keys
from tests.support.promises.signing_keys import check, decoded
from tests.support.races import at_once


def test_rotations_at_once_make_one_chain_of_endorsed_keys(instance, shell):
    before = signing_keys.jwks()["keys"]

    added = {key.kid for key in at_once(*[lambda: signing_keys.rotate(shell)] * 4)}

    keys = signing_keys.jwks()["keys"]
    assert ({key["kid"] for key in keys[:4]}, keys[4:]) == (added, before)
    for key, previous in pairwise(keys):
        endorsement = key["a2a_endorsed_by"]
        assert endorsement["kid"] == previous["kid"]
        check(previous, decoded(endorsement["signature"]), b"a2a-key-v1\n" + key["kid"].encode())
    assert "a2a_endorsed_by" not in keys[-1]
    assert added <= {e["details"]["kid"] for e in instance.audit("action", "signing_key.rotated")}
