"""A form that was left open does not undo what somebody else has done since."""

import re

import pytest

from access import agents
from access.operators import accounts
from tests.support.peer import ok


@pytest.mark.parametrize(
    ("stop", "path"),
    [("/agents/{}/suspend", "/agents/{}/resume"), ("/my-agents/pause", "/my-agents/resume")],
)
def test_resuming_does_not_lift_a_later_suspension(member, operator, signed_in, own, stop, path):
    stop, path, colleague = stop.format(own.name), path.format(own.name), signed_in(operator)
    colleague.submit(stop, reason="first")
    seen = member.version_on(path)
    colleague.submit(path)
    colleague.submit(stop, reason="second")

    assert member.submit(path, version=seen).status_code == 409
    assert own.patch("/agents/me", {"hide_card": True}).status_code == 403
    member.submit(path)
    ok(own.patch("/agents/me", {"hide_card": True}))


def test_enabling_does_not_lift_a_later_disabling(boss, shell, operator):
    accounts.set_active(shell, operator.name, is_active=False)
    seen = boss.version_on("/people")
    for is_active in (True, False):
        accounts.set_active(shell, operator.name, is_active=is_active)

    assert boss.submit(f"/people/{operator.name}/enable", version=seen).status_code == 409
    assert not accounts.get(shell, operator.name).is_active
    boss.submit(f"/people/{operator.name}/enable")
    assert accounts.get(shell, operator.name).is_active


def test_saving_one_limit_keeps_a_later_change_of_another(boss, shell, alpha):
    path = f"/agents/{alpha.name}/limits"
    form = dict(re.findall(r'<input[^>]* name="(\w+)" value="([^"]*)"', boss.get(path).text))
    agents.set_limits(shell, alpha.name, {"messages_per_hour": 1})

    boss.submit(path, **form | {"proposals_per_hour": "7"})

    saved = agents.get(shell, alpha.name)
    assert (saved.messages_per_hour, saved.proposals_per_hour) == (1, 7)
