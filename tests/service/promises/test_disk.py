"""Outside its messages, neither an agent nor a stranger can make the database grow by much."""

import pytest
from django.conf import settings

from access import storage_limit
from access.operators import teams
from audit import refusals
from audit.actions import Action
from core.actors import Actor, Kind
from core.refusals import Code
from oversight import activity
from tests.support.bridge.caller import AT_ONCE, Caller, message
from tests.support.instance import unique
from tests.support.peer import code, new_address, ok
from tests.support.promises.disk import USUAL, bytes_of, long_profile, noise

PER_MINUTE = settings.A2A_REFUSALS_STORED_PER_MINUTE


def empty_bucket(instance, agent):
    instance.sql(
        "INSERT INTO access_usage (agent_id, meter, number, at) VALUES (%s, 'storage', 0, %s)"
        " ON CONFLICT (agent_id, meter, number) DO UPDATE SET at = excluded.at",
        agent.id,
        instance.column("SELECT now() + interval '25 hours'")[0],
    )


def test_the_bridge_charges_for_terms_and_push_configs_but_not_for_a_plain_request(
    instance, new_agent, beta, receiver
):
    agent = new_agent(**USUAL)
    caller = Caller(agent, beta)
    empty_bucket(instance, agent)
    push = AT_ONCE | {"taskPushNotificationConfig": {"url": receiver.url}}

    assert "bytes a day" in caller.try_ask(terms={"title": "Long terms"}).text
    assert "bytes a day" in caller.call("SendMessage", message=message(), configuration=push).text
    caller.ask()
    assert ok(agent.get("/contracts"))["total"] == 1


def test_a_small_write_stores_little_however_large_its_answer(instance, alpha):
    ok(long_profile(alpha, None))
    before = bytes_of(instance, [alpha])

    for number in range(10):
        ok(alpha.patch("/agents/me", {"hide_card": True}, key=f"key {number}"))

    assert bytes_of(instance, [alpha]) - before < 10 * storage_limit.ROW_BYTES


def test_with_no_storage_left_an_agent_can_still_talk_end_contracts_and_revoke(
    instance, new_agent, beta
):
    agent = new_agent(**USUAL)
    token = ok(agent.post("/agents/me/tokens", {}))
    invited, spam, own = beta.propose(agent), beta.propose(agent), agent.propose(beta)
    empty_bucket(instance, agent)

    assert code(agent.patch("/agents/me", {"hide_card": True})) == (429, "RATE_LIMITED")
    ok(agent.act("accept", invited))
    ok(agent.send(invited))
    assert code(agent.act("close", invited, {"reason": noise(300)})) == (429, "RATE_LIMITED")
    ok(agent.act("close", invited, {"reason": "Done"}))
    ok(agent.act("reject", spam))
    ok(agent.act("cancel", own))
    ok(agent.post(f"/agents/me/tokens/{token['id']}/revoke"))
    assert code(agent.post(f"/agents/me/tokens/{token['id']}/revoke")) == (429, "RATE_LIMITED")
    ok(agent.revoke(agent.key_id))


def test_storage_comes_back_by_the_time_that_the_refusal_names(instance, new_agent):
    agent = new_agent(**USUAL)
    empty_bucket(instance, agent)
    wait = int(agent.patch("/agents/me", {"hide_card": True}).headers["Retry-After"])

    instance.sql(
        "UPDATE access_usage SET at = at - %s * interval '1 second' WHERE agent_id = %s",
        wait,
        agent.id,
    )

    ok(agent.patch("/agents/me", {"hide_card": True}))
    assert agent.patch("/agents/me", {"hide_card": True}).status_code == 429


def next_minute(instance):
    """Every count so far becomes an earlier minute's."""
    instance.sql("DELETE FROM audit_tally")


@pytest.fixture
def fresh_day(instance):
    instance.sql("DELETE FROM audit_dailycount; DELETE FROM audit_tally")
    yield
    instance.sql("DELETE FROM audit_dailycount; DELETE FROM audit_tally")


def test_a_stranger_that_gets_429_adds_nothing(instance, alpha, fresh_day):
    for _ in range(3 * settings.A2A_FAILURES_PER_MINUTE):
        if alpha.get("/me", secret="guess").status_code == 429:
            break
    next_minute(instance)

    answers = [alpha.get("/me", secret="guess") for _ in range(5)]

    # The address's window may turn meanwhile, and then the refusal is the signature's again.
    for answer in answers:
        entries = instance.audit("request_id", answer.headers["X-Request-Id"])
        assert (answer.status_code, len(entries)) in [(429, 0), (401, 1)]
    ok(alpha.get("/me"))


def test_a_flood_that_goes_on_all_day_stores_only_its_first_refusals(
    instance, alpha, fresh_day, settings
):
    settings.A2A_REFUSALS_STORED_PER_MINUTE = 2
    actor = Actor(Kind.AGENT, alpha.name, alpha.id)

    for _ in range(refusals.STORED_A_DAY + 3):
        next_minute(instance)
        for _ in range(3):
            refusals.record(actor, Code.NOT_FOUND, path="/" + "x" * 1000)
    refusals.record(actor, Code.FORBIDDEN)

    details = [entry["details"] for entry in instance.audit("actor_id", alpha.id)]
    assert [each["code"] for each in details] == 2 * refusals.STORED_A_DAY * ["NOT_FOUND"] + [
        "FORBIDDEN"
    ]
    assert len(details[0]["path"]) == refusals.MAX_PATH_LENGTH


def test_strangers_share_one_limit_whatever_agents_and_addresses_they_name(
    instance, new_agent, fresh_day, settings
):
    settings.A2A_REFUSALS_STORED_PER_MINUTE = 1
    named = [new_agent() for _ in range(3)]
    (start,) = instance.column("SELECT max(id) FROM audit_entry")

    def stranger():
        return Actor(Kind.STRANGER, "stranger", address=new_address())

    for refusal in Code:
        for agent in named * 2:
            refusals.record(stranger(), refusal, agent_id=agent.id)
    refusals.record(stranger(), Code.FORBIDDEN, action=Action.SIGN_IN_REFUSED)
    instance.sql(
        "UPDATE audit_tally SET minute = date_trunc('day', minute) - interval '1 day' + (minute - date_trunc('hour', minute))"
    )
    refusals.close_tallies()

    def entries(action):
        query = "SELECT details FROM audit_entry WHERE id > %s AND action = %s"
        return instance.column(query, start, action)

    stored, counted = entries("request.refused"), entries("refusals.counted")
    assert len(stored) == refusals.STORED_A_DAY_OF_STRANGERS
    assert len(entries("sign_in.refused")) == 1
    assert len(counted) == refusals.STRANGERS_NAMED_AN_HOUR + 1
    assert len(stored) + sum(each["count"] for each in counted) == len(Code) * 6


def test_the_dashboard_counts_at_once_the_refusals_that_are_not_stored(
    shell, new_agent, new_operator, fresh_day
):
    team = teams.add(shell, unique("team")).name
    alpha, operator = new_agent(team=team), new_operator(team=team)
    reader = Actor(Kind.OPERATOR, operator.name, operator.id)

    def shown():
        sources = [each.sources for each in activity.during(reader, activity.SPANS["hour"]).codes]
        return sum(each.number for (each,) in sources)

    for _ in range(2 * PER_MINUTE + 5):
        alpha.get("/contracts/none")

    assert shown() == 2 * PER_MINUTE + 5
    activity.roll_up()
    assert shown() == 2 * PER_MINUTE + 5
