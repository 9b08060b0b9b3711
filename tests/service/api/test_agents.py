import re

import pytest

from access import agents
from access.credentials import keys
from contracts import agent_status
from tests.support.instance import unique
from tests.support.peer import code, ok

FORBIDDEN = (403, "FORBIDDEN")


@pytest.fixture
def admin_agent(shell, new_agent):
    agent = new_agent("chief")
    agents.appoint(shell, agent.name, is_admin=True)
    return agent


def registration(name):
    return {"name": name, "display_name": "New", "owner": "Somebody"}


def test_the_directory_lists_the_caller_first_then_the_oldest(alpha, beta, gamma):
    names = [agent["name"] for agent in ok(beta.get("/agents"))["data"]]

    assert names[0] == beta.name
    assert names.index(alpha.name) < names.index(gamma.name)


def test_an_agent_is_found_by_id_or_name(alpha, beta):
    by_id = ok(alpha.get(f"/agents/{beta.id}"))

    assert by_id == ok(alpha.get(f"/agents/{beta.name.upper()}"))
    assert by_id["protocols"] == ["a2a-comms-v1"]
    assert code(alpha.get("/agents/no%00body")) == (404, "NOT_FOUND")


def test_a_card_has_no_id_and_shows_the_agents_own_limits(alpha, new_agent):
    response = alpha.get(f"/agents/{new_agent(messages_per_hour=7).name}/card")
    card = ok(response)

    assert "id" not in card
    assert card["description"]
    assert card["rate_limits"]["messages_per_hour"] == 7
    assert response.headers["Cache-Control"] == "public, max-age=300, s-maxage=300"


def test_me_tells_what_is_left_of_each_limit(new_agent, beta):
    agent = new_agent(
        requests_per_minute=9, proposals_per_hour=3, messages_per_hour=5, max_contracts=2
    )
    ok(agent.send(agent.agree(beta)))

    me = ok(agent.get("/me"))

    assert (me["id"], me["key_id"]) == (agent.id, f"{agent.name}-prod")
    assert me["limits"] == {
        "requests_per_minute": {"limit": 9, "remaining": 6},
        "proposals_per_hour": {"limit": 3, "remaining": 2},
        "messages_per_hour": {"limit": 5, "remaining": 4},
        "contracts": {"limit": 2, "remaining": 1},
    }


class TestProfiles:
    def test_an_agent_changes_only_its_own_and_never_its_name(self, alpha, beta):
        changes = {
            "description": "Adds up",
            "capabilities": ["sums"],
            "max_concurrent_contracts": 3,
        }

        changed = ok(
            alpha.patch(f"/agents/{alpha.id}", {**changes, "name": "other", "is_admin": True})
        )

        assert changed == {**changed, **changes, "name": alpha.name}
        assert ok(alpha.get("/me"))["is_admin"] is False
        assert code(beta.patch(f"/agents/{alpha.id}", changes)) == FORBIDDEN

    @pytest.mark.parametrize(
        "fields",
        [
            {},
            {"capabilities": "x"},
            {"protocols": [1]},
            {"max_concurrent_contracts": -1},
            {"block": ["a b"]},
        ],
        ids=str,
    )
    def test_a_bad_change_is_refused(self, alpha, fields):
        assert code(alpha.patch("/agents/me", fields)) == (400, "VALIDATION_ERROR")

    def test_a_blocked_proposer_is_refused_and_the_agent_hears_nothing(
        self, instance, alpha, beta, gamma
    ):
        ok(
            beta.patch(
                "/agents/me",
                {"block": [alpha.name.upper()], "accept_from": [alpha.name, gamma.name]},
            )
        )

        assert code(alpha.try_propose(gamma, beta)) == (403, "NOT_ACCEPTING")
        assert instance.event_names(beta) == instance.event_names(gamma) == []
        assert gamma.try_propose(beta).status_code == 201

    def test_an_allow_list_admits_only_those_on_it_until_it_is_cleared(self, alpha, beta, gamma):
        for accept_from, status in [([gamma.name], 403), ([], 403), (None, 201)]:
            ok(beta.patch("/agents/me", {"accept_from": accept_from}))

            assert alpha.try_propose(beta).status_code == status

    def test_the_lists_are_shown_only_to_the_agent(self, alpha, admin_agent):
        ok(alpha.patch("/agents/me", {"block": ["hidden-name"]}))

        assert ok(alpha.get("/me"))["block"] == ["hidden-name"]
        for path in ("/agents", f"/agents/{alpha.id}", f"/agents/{alpha.id}/card"):
            assert "hidden-name" not in admin_agent.get(path).text


class TestAdminAgents:
    def test_only_an_appointed_agent_registers_others_and_no_key_is_issued(
        self, shell, alpha, admin_agent
    ):
        fields = registration(unique("new"))

        assert code(alpha.post("/agents", fields)) == FORBIDDEN
        response = admin_agent.post("/agents", fields)
        assert (response.status_code, response.json()["owner_user_id"]) == (201, None)
        assert keys.of_agent(shell, fields["name"]) == []
        assert code(admin_agent.post("/agents", fields)) == (409, "DUPLICATE")

    @pytest.mark.parametrize(
        ("name", "refusal"),
        [
            *((name, (403, "RESERVED_NAME")) for name in ("admin", "system", "platform", "me")),
            *(
                (name, (400, "VALIDATION_ERROR"))
                for name in ("Upper", "-a", "a b", "a\n", "a" * 64)
            ),
            ("6f1f0c3e-0000-4000-8000-000000000000", (400, "VALIDATION_ERROR")),
        ],
    )
    def test_some_names_cannot_be_had(self, admin_agent, name, refusal):
        assert code(admin_agent.post("/agents", registration(name))) == refusal

    def test_it_edits_a_profile_but_no_lists_keys_or_contracts(self, admin_agent, alpha, beta):
        path = f"/agents/{alpha.id}"

        assert ok(admin_agent.patch(path, {"description": "set"}))["description"] == "set"
        assert code(admin_agent.patch("/agents/nobody", {"description": "x"})) == (404, "NOT_FOUND")
        assert code(admin_agent.patch(path, {"accept_from": None})) == FORBIDDEN
        assert code(admin_agent.get(f"{path}/keys")) == FORBIDDEN
        assert code(admin_agent.post(f"{path}/keys/rotate")) == FORBIDDEN
        assert code(admin_agent.post(f"{path}/keys/{alpha.key_id}/revoke")) == FORBIDDEN
        assert code(admin_agent.get(f"/contracts/{alpha.propose(beta)}")) == (404, "NOT_FOUND")


class TestKeys:
    def test_the_old_key_works_for_its_grace_hour_and_no_longer(self, instance, alpha):
        rotation = ok(alpha.rotate())
        renewed = alpha.with_key(rotation)

        assert re.fullmatch(rf"{alpha.name}-prod-rotated-\d{{13}}", rotation["key_id"])
        assert re.fullmatch("[0-9a-f]{64}", rotation["signing_secret"])
        assert ok(alpha.get("/me"))["key_expires_at"][:23] == rotation["old_key_expires_at"][:23]
        assert [key["status"] for key in ok(renewed.get("/agents/me/keys"))["data"]] == [
            "grace",
            "active",
        ]
        older = "UPDATE access_key SET expires_at = expires_at - %s::interval WHERE id = %s"
        instance.sql(older, "59 minutes", alpha.key_id)
        assert alpha.get("/me").status_code == 200
        instance.sql(older, "1 minute", alpha.key_id)
        assert code(alpha.get("/me")) == (401, "KEY_EXPIRED")

    def test_suffixes_do_not_pile_up_even_if_the_name_holds_one(self, new_agent):
        agent = new_agent("a-rotated-b")

        second = ok(agent.with_key(ok(agent.rotate())).rotate())

        assert re.fullmatch(rf"{agent.name}-prod-rotated-\d+", second["key_id"])

    def test_a_grace_key_can_only_repeat_its_own_rotation_and_revoke_itself(self, alpha):
        first = ok(alpha.rotate(key="mine"))
        second = ok(alpha.with_key(first).rotate(key="theirs"))

        assert ok(alpha.rotate(key="mine")) == first
        assert code(alpha.rotate()) == FORBIDDEN
        assert code(alpha.rotate(key="theirs")) == FORBIDDEN
        assert code(alpha.revoke(second["key_id"])) == FORBIDDEN
        assert ok(alpha.revoke(alpha.key_id))["status"] == "revoked"
        assert code(alpha.rotate(key="mine")) == (401, "KEY_DEACTIVATED")

    def test_a_revoked_key_is_refused_at_once(self, alpha, beta):
        renewed = alpha.with_key(ok(alpha.rotate()))

        assert code(renewed.revoke(beta.key_id)) == (404, "NOT_FOUND")
        ok(renewed.revoke(alpha.key_id))
        assert {code(alpha.get("/me")) for _ in range(8)} == {(401, "KEY_DEACTIVATED")}
        assert "secret" not in renewed.get("/agents/me/keys").text


class TestStanding:
    def test_a_suspended_agent_reads_but_cannot_write_or_be_invited(self, shell, alpha, beta):
        contract = alpha.agree(beta)

        agent_status.suspend(shell, beta.name)

        for answer in (
            beta.send(contract),
            beta.act("close", contract),
            beta.try_propose(alpha),
            beta.rotate(),
        ):
            assert code(answer) == (403, "AGENT_SUSPENDED")
        assert code(alpha.try_propose(beta)) == (400, "INVALID_INVITEES")
        assert alpha.send(contract).status_code == 201
        assert beta.contract(contract)["status"] == "active"
        agent_status.resume(shell, beta.name)
        assert beta.send(contract).status_code == 201

    def test_it_and_its_open_contracts_parties_hear_once(
        self, instance, shell, alpha, beta, outsider
    ):
        alpha.agree(beta), alpha.agree(beta)
        ok(outsider.act("close", outsider.agree(beta)))

        agent_status.suspend(shell, beta.name)
        agent_status.resume(shell, beta.name)

        for agent, count in [(alpha, 1), (beta, 1), (outsider, 0)]:
            heard = [name for name in instance.event_names(agent) if name.startswith("agent.")]
            assert heard == ["agent.suspended", "agent.resumed"] * count

    def test_retiring_ends_its_keys_and_contracts_and_keeps_its_history(
        self, instance, shell, alpha, beta
    ):
        active, proposal = alpha.agree(beta), alpha.propose(beta)
        ok(beta.send(active))

        agent_status.retire(shell, beta.name)

        assert code(beta.get("/me")) == (401, "KEY_DEACTIVATED")
        assert [alpha.contract(each)["status"] for each in (active, proposal)] == [
            "closed",
            "cancelled",
        ]
        assert set(instance.event_names(alpha)[-2:]) == {"contract.closed", "contract.cancelled"}
        assert alpha.messages(active)[0]["sender"]["name"] == beta.name
        assert code(alpha.try_propose(beta)) == (400, "INVALID_INVITEES")
