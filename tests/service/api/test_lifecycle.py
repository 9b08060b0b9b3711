import re
from datetime import datetime, timedelta

import pytest
from django.conf import settings

from a2a import tasks
from access import agents
from tests.support.peer import code, ok

INVALID_STATE = (409, "INVALID_STATE")


def test_a_proposal_has_the_whole_shape_and_the_defaults(alpha, beta):
    response = alpha.try_propose(beta, description="", unknown_field=1)
    contract = response.json()

    assert response.status_code == 201
    assert contract == beta.contract(contract["id"])
    assert (contract["status"], contract["max_turns"], contract["current_turns"]) == (
        "proposed",
        50,
        0,
    )
    for unset in ("description", "message_schema", "schema_dialect", "close_reason", "closed_at"):
        assert contract[unset] is None
    assert contract["proposer"] == {
        "id": alpha.id,
        "name": alpha.name,
        "display_name": alpha.name.title(),
    }
    assert [(p["agent"]["id"], p["role"], p["status"]) for p in contract["participants"]] == [
        (alpha.id, "proposer", "accepted"),
        (beta.id, "invitee", "pending"),
    ]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00", contract["created_at"])
    created, expires = (datetime.fromisoformat(contract[f]) for f in ("created_at", "expires_at"))
    assert expires - created == timedelta(hours=168)


def test_only_the_invitee_can_accept_a_proposal(instance, alpha, beta, outsider):
    contract = alpha.propose(beta)

    assert code(outsider.act("accept", contract)) == (404, "NOT_FOUND")
    assert code(alpha.act("accept", contract)) == (403, "FORBIDDEN")
    assert ok(beta.act("accept", contract))["status"] == "active"
    assert code(beta.act("accept", contract)) == (409, "ALREADY_RESPONDED")
    assert [a for a in instance.actions(contract) if a != "request.refused"] == [
        "contract.proposed",
        "contract.accepted",
    ]


def test_the_last_invitee_to_accept_activates_the_contract(instance, alpha, beta, gamma):
    contract = alpha.propose(beta, gamma)

    assert ok(beta.act("accept", contract))["status"] == "proposed"
    assert code(beta.send(contract)) == INVALID_STATE
    assert instance.event_names(alpha) == []
    assert ok(gamma.act("accept", contract))["status"] == "active"
    for party in (alpha, beta, gamma):
        assert instance.events(party)[-1]["data"] == {"status": "active", "accepted_by": gamma.name}


def test_one_rejection_ends_it_and_the_others_keep_their_answers(alpha, beta, gamma, new_agent):
    late = new_agent()
    contract = alpha.propose(beta, gamma, late)
    ok(beta.act("accept", contract))

    ended = ok(gamma.act("reject", contract))

    assert (ended["status"], ended["close_reason"]) == ("rejected", f"Rejected by {gamma.name}")
    assert [p["status"] for p in ended["participants"]] == [
        "accepted",
        "accepted",
        "rejected",
        "pending",
    ]
    assert code(late.act("accept", contract)) == INVALID_STATE
    assert code(late.act("reject", contract)) == INVALID_STATE
    assert late.contract(contract) == ended


def test_only_the_proposer_can_cancel_and_only_a_proposal(alpha, beta):
    proposal, active = alpha.propose(beta), alpha.agree(beta)

    assert code(beta.act("cancel", proposal)) == (403, "FORBIDDEN")
    assert code(alpha.act("cancel", active)) == INVALID_STATE
    assert code(alpha.act("close", proposal)) == INVALID_STATE
    assert (
        ok(alpha.act("cancel", proposal))["close_reason"] == f"Cancelled by proposer ({alpha.name})"
    )


@pytest.mark.parametrize(
    ("action", "status"), [("reject", "rejected"), ("cancel", "cancelled"), ("close", "closed")]
)
def test_an_ending_takes_a_reason_and_every_party_hears_it(instance, alpha, beta, action, status):
    contract = alpha.agree(beta) if action == "close" else alpha.propose(beta)
    ender = alpha if action == "cancel" else beta

    assert code(ender.act(action, contract, {"reason": 5})) == (400, "VALIDATION_ERROR")
    response = ender.act(action, contract, {"reason": "100% done"})

    assert (ok(response)["status"], ok(response)["close_reason"]) == (status, "100% done")
    assert ok(response)["closed_at"]
    for party in (alpha, beta):
        event = instance.events(party)[-1]
        assert event["name"] == f"contract.{status}"
        assert event["data"] == {
            "status": status,
            "reason": "100% done",
            f"{status}_by": ender.name,
        }
        assert event["request_id"] == response.headers["X-Request-Id"]


@pytest.mark.parametrize("body", [b"", b"not json", b"null", b'{"reason": " "}'])
def test_closing_needs_no_usable_body(alpha, beta, body):
    closed = ok(beta.act("close", alpha.agree(beta), body=body))

    assert closed["close_reason"] == f"Closed by {beta.name}"


def test_invitees_match_in_any_case_and_repeats_collapse(alpha, beta):
    contract = ok(alpha.try_propose(invitees=[f" {beta.name.upper()} ", beta.name]))

    assert [p["agent"]["name"] for p in contract["participants"]] == [alpha.name, beta.name]


def test_unknown_and_own_names_cannot_be_invited(alpha, beta):
    unknown = alpha.try_propose(invitees=[beta.name, "nobody-at-all"])

    assert code(unknown) == (400, "INVALID_INVITEES")
    assert "nobody-at-all" in unknown.json()["error"]
    assert code(alpha.try_propose(alpha, beta)) == (400, "VALIDATION_ERROR")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("title", bad) for bad in (None, "", "  ", 5, ["a"], "x" * 201, "a\0b")),
        *(("invitees", bad) for bad in (None, [], "beta", {"a": 1}, [5], [None], ["a\0"])),
        ("invitees", [f"agent-{n}" for n in range(21)]),
        *(("description", bad) for bad in (5, "x" * 10_001)),
        *(("max_turns", bad) for bad in (0, -1, 1.5, 10_001, "5", True, 10**30)),
        *(("expires_in_hours", bad) for bad in (0, -1, 8761, "1", False, 1e300)),
        *(("message_schema", bad) for bad in ("{}", [], True)),
    ],
    ids=lambda value: str(value)[:20].replace("\0", ""),
)
def test_a_bad_field_is_named_and_nothing_is_made(alpha, beta, field, value):
    response = alpha.try_propose(beta, **{field: value})

    assert code(response) == (400, "VALIDATION_ERROR")
    assert field in response.json()["error"]
    assert ok(alpha.get("/contracts"))["total"] == 0


def test_values_at_their_limits_are_taken(alpha, beta):
    terms = {"title": "é" * 200, "description": "x" * 10_000, "max_turns": 10_000.0}

    contract = ok(alpha.try_propose(beta, expires_in_hours=8760, **terms))

    assert {name: contract[name] for name in terms} == terms


def test_contracts_are_listed_newest_first_filtered_and_paged(alpha, beta):
    first, second, third = alpha.propose(beta), beta.propose(alpha), alpha.agree(beta)

    def listed(query):
        page = ok(alpha.get(f"/contracts?{query}"))
        return [each["id"] for each in page["data"]], page["total"]

    assert listed("role=anything&status=") == ([third, second, first], 3)
    assert listed("status=Proposed") == ([second, first], 2)
    assert listed("status=proposed&role=invitee") == ([second], 1)
    assert listed("per_page=2&page=2") == ([first], 3)
    assert listed("per_page=0&page=-3") == ([third], 3)
    assert listed(f"page={10**30}") == ([], 3)
    assert listed(f"id_prefix={second[:11].upper()}") == ([second], 1)
    assert ok(alpha.get("/contracts?per_page=500"))["per_page"] == 100


def test_a_bad_filter_is_refused_with_what_is_valid(alpha):
    response = alpha.get("/contracts?status=open")

    assert code(response) == (400, "VALIDATION_ERROR")
    assert "proposed, active, closed, rejected, cancelled, expired" in response.json()["error"]
    assert code(alpha.get("/contracts?page=two")) == (400, "VALIDATION_ERROR")


def test_an_outsider_cannot_tell_a_contract_from_none(alpha, beta, outsider):
    contract = alpha.agree(beta, message_schema={"type": "array"})
    message = ok(alpha.send(contract, [1]))["id"]

    answers = [
        response
        for target in (contract, "6f1f0c3e-0000-4000-8000-000000000000", "not-a-uuid")
        for response in (
            *(
                outsider.get(f"/contracts/{target}{rest}")
                for rest in ("", "/messages", f"/messages/{message}")
            ),
            *(outsider.act(action, target) for action in ("accept", "reject", "cancel", "close")),
            outsider.send(target, {"misfits": "the schema"}),
            outsider.act("messages", target, body=b"{broken"),
        )
    ]

    assert {code(answer) for answer in answers} == {(404, "NOT_FOUND")}
    assert len({answer.text for answer in answers}) == 1


class TestExpiry:
    @pytest.mark.parametrize(
        ("start", "status", "reason"),
        [
            ("propose", "expired", "Expired before activation"),
            ("agree", "closed", "Contract expired"),
        ],
    )
    def test_an_overdue_contract_reads_as_ended_at_its_deadline(
        self, instance, alpha, beta, start, status, reason
    ):
        contract = getattr(alpha, start)(beta)
        instance.make_overdue(contract)

        seen = beta.contract(contract)

        assert (seen["status"], seen["close_reason"]) == (status, reason)
        assert seen["closed_at"] == seen["expires_at"]
        assert (
            instance.event_names(alpha)[-1] == instance.event_names(beta)[-1] == "contract.expired"
        )

    def test_filters_never_show_an_overdue_contract_as_open(self, instance, alpha, beta):
        instance.make_overdue(alpha.propose(beta))

        assert ok(beta.get("/contracts?status=proposed"))["total"] == 0
        assert ok(beta.get("/contracts?status=expired"))["total"] == 1

    def test_no_write_reaches_an_overdue_contract(self, instance, alpha, beta):
        proposal, active = alpha.propose(beta), alpha.agree(beta)
        instance.make_overdue(proposal)
        instance.make_overdue(active)

        answers = [
            beta.act("accept", proposal),
            beta.act("reject", proposal),
            alpha.act("cancel", proposal),
            alpha.act("close", active),
            alpha.send(active),
        ]

        assert {code(answer) for answer in answers} == {INVALID_STATE}
        assert all("expired" in answer.json()["error"] for answer in answers)

    def test_the_sweep_ends_what_nobody_looks_at_once(self, instance, alpha, beta):
        contract = alpha.propose(beta, expires_in_hours=1e-9)

        tasks.sweep()
        tasks.sweep()

        assert instance.actions(contract) == ["contract.proposed", "contract.expired"]
        assert instance.event_names(beta) == ["invitation", "contract.expired"]


class TestCapacity:
    FULL = (409, "MAX_CONTRACTS_REACHED")

    def test_an_unanswered_invitation_counts_against_the_proposer_only(self, new_agent, alpha):
        small = new_agent(max_contracts=1)
        first, second = alpha.propose(small), alpha.propose(small)
        own = small.propose(alpha)

        assert code(small.try_propose(alpha)) == self.FULL
        assert code(small.act("accept", first)) == self.FULL
        ok(small.act("cancel", own))
        ok(small.act("accept", first))
        assert code(small.act("accept", second)) == self.FULL
        ok(small.act("reject", second))

    def test_an_overdue_contract_takes_no_room(self, instance, new_agent, alpha):
        small = new_agent(max_contracts=1)
        instance.make_overdue(small.propose(alpha))

        assert small.try_propose(alpha).status_code == 201

    def test_null_takes_back_what_the_agent_chose(self, alpha, beta):
        ok(alpha.patch("/agents/me", {"max_concurrent_contracts": 1}))
        alpha.propose(beta)
        assert code(alpha.try_propose(beta)) == self.FULL

        profile = ok(alpha.patch("/agents/me", {"max_concurrent_contracts": None}))

        assert profile["max_concurrent_contracts"] == settings.A2A_MAX_CONTRACTS
        assert alpha.try_propose(beta).status_code == 201

    @pytest.mark.parametrize("limits", [{}, {"max_contracts": 2}], ids=["default", "operator's"])
    def test_an_agent_can_only_go_below_what_applies_to_it(self, new_agent, limits):
        agent, most = new_agent(**limits), limits.get("max_contracts", settings.A2A_MAX_CONTRACTS)

        answers = [
            agent.patch("/agents/me", {"max_concurrent_contracts": n})
            for n in (most + 1, 0, most, 1)
        ]

        assert [answer.status_code for answer in answers] == [403, 403, 200, 200]
        assert f"1 to {most}" in answers[0].json()["error"]
        assert ok(agent.get("/me"))["max_concurrent_contracts"] == 1

    def test_an_admin_agent_cannot_give_more_either(self, shell, alpha, beta):
        agents.appoint(shell, alpha.name, is_admin=True)
        more = {"max_concurrent_contracts": settings.A2A_MAX_CONTRACTS + 1}
        new = {"name": f"{alpha.name}-2", "display_name": "Two", "owner": "tests"}

        assert code(alpha.patch(f"/agents/{beta.name}", more)) == (403, "FORBIDDEN")
        assert code(alpha.post("/agents", new | more)) == (403, "FORBIDDEN")

    @pytest.mark.parametrize("chosen", [0, 2**31 - 1])
    def test_a_higher_choice_that_is_already_stored_does_not_count(self, instance, alpha, chosen):
        instance.sql(
            "UPDATE access_agent SET chosen_max_contracts = %s WHERE id = %s", chosen, alpha.id
        )

        limit = ok(alpha.get("/me"))["limits"]["contracts"]["limit"]

        assert limit == settings.A2A_MAX_CONTRACTS

    @pytest.mark.parametrize("reason", [None, "Too slow"])
    def test_an_invitee_that_has_accepted_withdraws_and_has_its_room_again(
        self, instance, new_agent, alpha, beta, reason
    ):
        small = new_agent(max_contracts=1)
        contract = alpha.propose(small, beta)
        ok(small.act("accept", contract))
        before = ok(small.get(f"/contracts/{contract}/transcript"))["head"]
        assert code(small.try_propose(beta)) == self.FULL

        ended = ok(small.act("reject", contract, {"reason": reason}))

        told = reason or f"Withdrawn by {small.name}"
        assert (ended["status"], ended["close_reason"]) == ("cancelled", told)
        after = ok(beta.get(f"/contracts/{contract}/transcript"))["head"]
        assert after["answers"] == before["answers"]
        for party in (alpha, beta):
            assert instance.events(party)[-1]["data"]["cancelled_by"] == small.name
        assert small.try_propose(beta).status_code == 201
