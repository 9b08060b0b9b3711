import csv
import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from audit import trail
from audit.actions import Action
from core.scopes import acting_as
from tests.support.peer import ok


def exported(browser, **wanted):
    return [json.loads(line) for line in browser.get("/audit.jsonl", params=wanted).iter_lines()]


def test_each_filter_narrows_the_page_and_the_export(boss, alpha, beta):
    contract = alpha.agree(beta)
    between = datetime.now(UTC).isoformat()
    sent = beta.send(contract)
    every = ["message.sent", "contract.accepted", "contract.proposed"]

    for wanted, actions in [
        ({"contract": contract[:8].upper()}, every),
        ({"actor": f" {alpha.name.upper()}"}, every[2:]),
        ({"agent": beta.name, "action": "Contract.Accepted"}, every[1:2]),
        ({"address": beta.address.upper()}, every[:2]),
        ({"request_id": sent.headers["X-Request-Id"]}, every[:1]),
        ({"contract": contract, "since": between}, every[:1]),
        ({"contract": contract, "until": between}, every[1:]),
    ]:
        assert [entry["action"] for entry in exported(boss, **wanted)] == actions
        assert boss.get("/audit", params=wanted).text.count('<code class="title">') == len(actions)


@pytest.mark.parametrize("field", ["address", "contract", "since", "action", "agent"])
def test_a_mistaken_filter_is_named_and_kept(boss, field):
    page = boss.get("/audit", params={field: "nonsense", "actor": "kept"})

    assert page.status_code in (400, 404)
    assert {"since": "start"}.get(field, field) in page.text.rpartition('role="alert"')[2][:200]
    assert 'value="kept"' in page.text


def test_no_exported_cell_can_become_a_formula(shell, member, own, beta):
    starts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1"]
    with acting_as(shell):
        for name in starts:
            trail.record(replace(shell, name=name), Action.AGENT_UPDATED, agent_id=own.id)
    reason = 'x";=cmd|calc;",=1\n=2'
    ok(own.act("close", own.agree(beta), {"reason": reason}))

    text = member.get("/audit.csv").content.decode("utf-8-sig")

    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.strip().startswith(tuple("=+-@\uff1d"))] == []
    assert json.loads(next(csv.DictReader(io.StringIO(text)))["details"]) != {}
    assert [e["actor_name"] for e in exported(member, action="agent.updated")] == starts[::-1]
