"""What others did to an agent's contracts is found, and shown without their origin."""

import csv
import io
import json
from unittest.mock import patch

import pytest

from access.operators import roles
from audit import trail
from audit.actions import Action
from audit.models import COLUMNS
from core.actors import Actor, Kind
from core.refusals import Refusal
from core.scopes import acting_as
from oversight.audit_search import entries, scans
from tests.support.dashboard.tasks import act, open_task
from tests.support.peer import ok


def exported(browser, **wanted):
    answer = browser.get("/audit.jsonl", params=wanted)
    assert answer.status_code == 200, answer.text
    return [json.loads(line) for line in answer.iter_lines()]


def actions(browser, **wanted):
    return [entry["action"] for entry in exported(browser, **wanted)]


def as_actor(operator):
    return Actor(Kind.OPERATOR, operator.name, operator.id, is_admin=operator.is_admin)


@pytest.fixture(params=["among the latest", "from the contracts"])
def either_way(request):
    with patch.object(scans, "WINDOW", 10**6 if request.param == "among the latest" else 0):
        yield


@pytest.fixture
def ended(boss, own, beta):
    """A contract in which an admin redacted the other side's message, and which they closed."""
    contract = beta.agree(own, title="Quarterly <b>figures</b>")
    message = ok(beta.send(contract))["id"]
    boss.submit(f"/contracts/{contract}/messages/{message}/redact", reason="a secret")
    boss.submit(f"/contracts/{contract}/close", reason="enough")
    return contract


WHOLE = [
    "contract.closed",
    "message.redacted",
    "message.sent",
    "contract.accepted",
    "contract.proposed",
]


def changes(found):
    return [each for each in found if each in WHOLE]


@pytest.mark.usefixtures("either_way")
def test_a_member_and_an_admin_find_all_that_happened_in_an_agents_contract(
    boss, admin, member, own, beta, gamma, ended
):
    gamma.agree(beta)

    for wanted in ({}, {"contract": ended}, {"agent": own.name}, {"agent": beta.name}):
        assert changes(actions(member, **wanted)) == WHOLE, wanted
    assert changes(actions(boss, agent=own.name)) == WHOLE
    assert changes(actions(member, actor=admin.name)) == WHOLE[:2]
    assert actions(member, action="contract.closed") == WHOLE[:1]
    assert actions(member, agent=gamma.name) == actions(member, actor=gamma.name) == []


@pytest.mark.usefixtures("either_way")
def test_pages_follow_each_other_without_a_gap_or_a_repeat(instance, operator, own, beta, gamma):
    contracts = [own.agree(peer) for peer in (beta, gamma) * 3]
    for contract, peer in zip(contracts, (beta, gamma) * 3, strict=True):
        ok(peer.send(contract)), ok(own.send(contracts[0])), beta.get("/nowhere")
    expected = instance.column(
        "SELECT id FROM audit_entry WHERE agent_id = %s OR contract_id = ANY (%s::uuid[])"
        " ORDER BY at DESC, id DESC",
        *(own.id, contracts),
    )

    seen, before = [], None
    while not seen or before:
        rows, before = entries.page(as_actor(operator), {"agent": own.name}, before, limit=3)
        seen += [row.entry.id for row in rows]

    assert seen == expected


@pytest.mark.usefixtures("either_way")
def test_a_member_learns_no_address_key_or_request_id_of_others_even_by_filtering(
    instance, boss, member, own, beta, ended
):
    # The other side's close cancels the member's task, in an entry about the member's own agent.
    contract = own.agree(beta)
    act(beta, open_task(own, beta, contract), "claim")
    ok(beta.act("close", contract))
    beta.send(contract)
    boss.submit(f"/agents/{own.name}/suspend", reason="a check")
    theirs = instance.sql(
        "SELECT host(address) AS address, request_id, key_id, details ->> 'lease' AS lease"
        " FROM audit_entry WHERE (contract_id IN (%s, %s) OR agent_id = %s) AND actor_id <> %s",
        *(ended, contract, own.id, own.id),
    )
    hidden = {value for row in theirs for value in row.values() if value}
    assert {beta.address, beta.key_id, boss.headers["X-Forwarded-For"]} < hidden

    shown = "".join(member.get(f"/audit{end}").text for end in ("", ".csv", ".jsonl"))

    assert {"task.claimed", "request.refused", "agent.suspended"} < set(actions(member))
    assert [value for value in hidden if value in shown] == []
    for name in ("address", "request_id"):
        for value in {row[name] for row in theirs}:
            assert actions(member, **{name: value}) == []
            assert actions(boss, **{name: value}) != []
    assert own.key_id in shown
    assert "contract.accepted" in actions(member, address=own.address)


def test_a_member_does_not_learn_who_else_has_read_a_contract(member, operator, boss, own, beta):
    contract = own.agree(beta)
    for each in (member, boss):
        each.get(f"/contracts/{contract}")
    ok(beta.get(f"/contracts/{contract}/transcript"))

    reads = exported(member, contract=contract, action="contract.read")

    assert [entry["actor_name"] for entry in reads] == [operator.name]
    assert actions(member, action="transcript.exported") == []
    assert len(actions(boss, contract=contract, action="contract.read")) == 2


def test_a_member_sees_where_a_colleague_acted_from_and_who_forged_their_key(
    member, team, new_operator, signed_in, own
):
    colleague = signed_in(new_operator(team=team))
    own.get("/me", secret="wrong")
    colleague.submit(f"/agents/{own.name}/suspend", reason="a check")

    assert actions(member, address=colleague.headers["X-Forwarded-For"]) == ["agent.suspended"]
    (forged,) = exported(member, address=own.address, actor="stranger")
    assert (forged["address"], forged["key_id"]) == (own.address, own.key_id)


@pytest.mark.usefixtures("either_way")
def test_naming_another_teams_contract_reveals_neither_its_title_nor_its_parties(
    member, own, alpha, beta
):
    theirs = alpha.agree(beta, title="Their plans")
    own.send(theirs)

    (refused,) = exported(member, contract=theirs)

    assert (refused["action"], refused["contract_title"]) == ("request.refused", None)
    page = member.get("/audit").text
    assert [
        each for each in ("Their plans", alpha.name, f'"/contracts/{theirs}"') if each in page
    ] == []
    assert actions(member, agent=alpha.name) == []


def test_rows_have_titles_and_names_and_link_to_them(member, own, beta, ended):
    page = member.get("/audit").text
    rows = list(csv.reader(io.StringIO(member.get("/audit.csv").content.decode("utf-8-sig"))))
    (sent,) = exported(member, action="message.sent")

    assert f'<a href="/contracts/{ended}"><bdi>Quarterly &lt;b&gt;figures' in page
    assert f'href="/contracts/{ended}?turn=1#turn-1"' in page
    assert (f'href="/agents/{own.name}"' in page, f"/agents/{beta.name}" in page) == (True, False)
    assert rows[0] == list(sent) == [*COLUMNS, "agent_name", "contract_title"]
    assert [beta.name, "Quarterly <b>figures</b>"] in [row[-2:] for row in rows]
    assert (sent["agent_name"], sent["contract_title"]) == (beta.name, "Quarterly <b>figures</b>")


@pytest.mark.parametrize("title", ["=1+1", "x;=1", 'x;"=1', "x; @SUM(A1)", "x\n=1", "x;\uff1d1"])
def test_no_title_becomes_a_formula(member, own, beta, title):
    beta.propose(own, title=title)

    text = member.get("/audit.csv?action=contract.proposed").content.decode("utf-8-sig")

    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.strip('" ').startswith(tuple("=+-@\uff1d"))] == []
    assert exported(member, action="contract.proposed")[0]["contract_title"] == title


@pytest.mark.parametrize("query", ["agent=nobody", "since=never", "contract=0123456789"])
def test_a_refused_export_is_a_page_that_says_why(member, query):
    answer = member.get(f"/audit.csv?{query}")

    assert (answer.status_code in (400, 404), "Nothing was exported." in answer.text) == (
        True,
        True,
    )
    assert "Content-Disposition" not in answer.headers


@pytest.mark.parametrize("is_admin", [False, True])
def test_an_export_breaks_off_when_its_reader_loses_a_right(
    shell, admin, new_operator, team, own, is_admin
):
    reader = new_operator(team=team, is_admin=is_admin)
    with acting_as(shell):
        for _ in range(4):
            trail.record(shell, Action.AGENT_UPDATED, agent_id=own.id)

    with patch.object(entries, "EXPORT_BATCH_SIZE", 1):
        batches = entries.export(as_actor(reader), {"agent": own.name}, "csv")
        assert [len(next(batches)) for _ in range(2)] == [1, 1]
        roles.change(shell, reader.name, is_admin=False, leave=[] if is_admin else [team])

        with pytest.raises(Refusal, match="rights have changed"):
            next(batches)
