"""Revoking a credential ends all that it set up, and nothing else."""

from contracts import revocation
from tests.support.bridge.caller import Caller, message, status_text
from tests.support.peer import code, ok
from tests.support.promises.revocation import issue, rotated, works

__all__ = ["issue"]  # pytest finds these fixtures here


def test_a_contract_that_only_carried_the_request_is_cancelled(shell, alpha, beta):
    caller = Caller(alpha, beta)
    task = caller.ask()

    revocation.revoke_token(shell, alpha.name, caller.token["id"])

    assert beta.contract(task["contextId"])["status"] == "cancelled"
    assert beta.get(f"/contracts/{task['contextId']}/transcript").is_success


def test_a_stream_of_the_keys_token_ends(shell, alpha, beta):
    caller, contract = Caller(alpha, beta), alpha.agree(beta)
    with caller.stream("SendStreamingMessage", message=message(contextId=contract)) as frames:
        next(frames)
        revocation.revoke_key(shell, alpha.name, alpha.key_id)

        assert "KEY_DEACTIVATED" in str(list(frames))


def test_a_key_that_rotated_anothers_is_still_the_maker(shell, alpha, issue):
    newest = issue(alpha)
    made = rotated(alpha)

    revocation.revoke_key(shell, alpha.name, newest.key_id)
    assert works(made)
    revocation.revoke_key(shell, alpha.name, alpha.key_id)
    assert not works(made)


def test_only_its_own_agent_learns_what_a_key_set_up(alpha, beta):
    assert code(beta.get(f"/agents/{alpha.name}/keys/{alpha.key_id}/revoke")) == (403, "FORBIDDEN")
    assert code(beta.get(f"/agents/me/keys/{alpha.key_id}/revoke")) == (404, "NOT_FOUND")


def test_a_request_is_not_posted_whose_token_was_revoked_before_an_upgrade(instance, alpha, beta):
    caller = Caller(alpha, beta)
    task = caller.ask()
    instance.sql("UPDATE access_token SET revoked_at = now() WHERE id = %s", caller.token["id"])

    ok(beta.act("accept", task["contextId"]))

    assert beta.messages(task["contextId"]) == []
    assert "revoked" in status_text(Caller(alpha, beta).get(task))
