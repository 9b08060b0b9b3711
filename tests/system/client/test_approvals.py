"""Asking a person, from the SDK and the command."""

import json

import pytest

from tests.support.client.approvals import decide
from tests.support.client.commands import A2A, in_terminal

__all__ = ["decide"]  # pytest finds these fixtures here


@pytest.mark.parametrize(("approved", "code"), [(True, 0), (False, 1)])
def test_waiting_prints_the_comment_and_succeeds_only_if_approved(
    approved, code, login, alpha, background, decide
):
    login(alpha)
    asking = background(*A2A, "request-approval", "--action", "Deploy", "--wait")

    decide(asking.says(r"decision on (\S+)\.")[1], approved, "Not\ton Friday")

    assert asking.wait() == code
    assert asking.out.split("\t")[6] == "Not\\ton Friday"


def test_a_denial_is_no_success_when_nobody_reads_the_output(login, alpha, a2a, decide, background):
    login(alpha)
    id = a2a("request-approval", "Deploy").rows[0][0]
    script = 'set -o pipefail; "$@" | true'
    asking = background("bash", "-c", script, "bash", *A2A, "approvals", id, "--wait")
    asking.says("Waiting")

    decide(id, approved=False)

    assert asking.wait() == 1


def test_requests_are_listed_shown_and_heard_of_but_not_decided(login, alpha, a2a, decide, admin):
    login(alpha)
    first, second = (a2a("request-approval", each).rows[0][0] for each in ("Pay", "Deploy"))
    decide(first, approved=False, comment="Too much")

    for verdict in ("approve", "deny"):
        refused = a2a(verdict, second[:8])
        assert refused.code == 1
        assert "Only a person signed in to the dashboard can decide. [403" in refused.err
    assert [row[:3] for row in a2a("approvals").rows] == [[second, "pending", "Deploy"]]
    assert len(a2a("approvals", "--status", "ALL").rows) == 2
    assert json.loads(a2a("approvals", first[:8], "--json").out)["comment"] == "Too much"
    assert f"Denied by {admin.name}" in in_terminal("approvals", first)
    assert a2a("listen", "--once").rows[0][2:] == [
        "approval.denied",
        first,
        f"{admin.name} denied: Pay (Too much)",
    ]
