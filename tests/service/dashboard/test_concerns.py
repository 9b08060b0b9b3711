"""From an alarm to its cause, and how long an alarm stays."""

import html
import re

import pytest

from access import agents
from access.operators import teams
from core import db
from core.actors import Actor, Kind
from core.refusals import Code
from oversight import concerns
from oversight.incidents import limits, queries
from tests.support.dashboard.incidents import refuse
from tests.support.instance import unique
from tests.support.peer import ok

SCHEMA = {"type": "object", "required": ["total"]}
CALM = "Nothing needs you"


def age(instance, agent, time):
    instance.sql(
        "UPDATE oversight_incident SET began_at = began_at - gone, last_seen_at = last_seen_at -"
        " gone, refused_at = ARRAY(SELECT at - gone FROM unnest(refused_at) at)"
        " FROM CAST(%s AS interval) gone WHERE agent_id = %s",
        time,
        agent.id,
    )


def cause_page(browser):
    return re.search(r'href="(/concerns/[\w-]+)"', browser.get("/").text)[1]


def dismiss_form(browser, page="/"):
    form = re.search('<form class="dismiss".*?</form>', browser.get(page).text, re.DOTALL)[0]
    fields = re.findall('name="(kind|id|version|next)" value="([^"]*)"', form)
    return {name: html.unescape(value) for name, value in fields}


def dismiss(browser, form):
    """Returns what the person reads next."""
    return browser.words(browser.submit("/concerns/dismiss", **form).headers["Location"])


def test_trouble_that_is_back_after_a_quiet_hour_is_a_new_subject_for_alerts(
    instance, operator, own
):
    def subject_after(quiet):
        age(instance, own, quiet)
        refuse(own)
        [concern] = concerns.stored(Actor(Kind.OPERATOR, operator.name, operator.id))
        return concern.about

    first, same, later = map(subject_after, ["0", "50 minutes", "70 minutes"])

    assert first == same != later


def test_a_flood_of_bad_messages_names_the_agent_and_leads_to_the_conversation(member, own, beta):
    contract = own.agree(beta, title="Invoices", message_schema=SCHEMA)
    ok(own.send(contract, {"total": 1}))
    for _ in range(45):
        own.send(contract, {"text": "no total"})

    words, cause = member.words("/"), cause_page(member)

    assert words.startswith("(1) Overview")
    assert f"45 requests of {own.name} were refused for breaking the schema, in “Invoices”" in words
    assert "45 refusals, the latest after turn 1" in member.words(cause)
    assert member.words(cause).count(f"/contracts/{contract}/messages from {own.address}") == 10
    assert f'href="/contracts/{contract}?turn=1#turn-1"' in member.get(cause).text
    assert "the message broke the schema" in member.words(f"/contracts/{contract}?turn=1")
    assert "45 requests" in member.words(f"/agents/{own.name}")


def test_every_code_makes_a_concern_unless_it_is_routine_or_known(operator, own):
    for code in Code:
        refuse(own, 10, code)

    found = concerns.stored(Actor(Kind.OPERATOR, operator.name, operator.id))

    causes = {code: db.call_row("incident_rule", code.value) for code in Code}
    assert {code for code, rule in causes.items() if not rule} == {
        "AGENT_SUSPENDED", "ALREADY_CLAIMED", "ALREADY_RESPONDED", "SYSTEM_FROZEN", "UNAVAILABLE"
    }  # fmt: skip
    assert len(found) == len({rule["cause"] for rule in causes.values() if rule})
    assert all(own.name in each.text for each in found)


def test_a_few_refusals_or_slow_ones_need_nobody(instance, member, own):
    refuse(own, 9)
    assert CALM in member.words("/")
    age(instance, own, "16 minutes")

    refuse(own, 9)
    assert CALM in member.words("/")

    refuse(own, 1)
    assert "19 requests" in member.words("/")


def test_the_conversation_is_named_when_the_trail_stores_no_more(settings, member, own, beta):
    settings.A2A_REFUSALS_STORED_PER_MINUTE = 0
    stray, main = (own.agree(beta, title=title) for title in ("Stray", "Main"))
    refuse(own, 12, contract=main), refuse(own, 1, contract=stray)

    assert re.search("13 requests .*, 12 of them in “Main”", member.words("/"))
    assert re.search(
        "Stray 1 refusal,.* Main 12 refusals.* are counted", member.words(cause_page(member))
    )


def test_a_refusal_that_names_anothers_contract_tells_nothing_of_it(
    instance, boss, member, new_agent, team, own, alpha, beta
):
    # An admin may read any title, and a member that of a contract of their other agent.
    for party in alpha, new_agent(team=team):
        theirs = party.agree(beta, title="Their secret")
        for _ in range(10):
            own.send(theirs)
    instance.sql("SELECT a2a.roll_up(now())")

    cause = cause_page(member)
    seen = [member.words(page) for page in ("/", cause, "/concerns?kind=refusals")]

    assert all("20 requests" in words for words in seen)
    assert "Their secret" not in str([*seen, boss.words(cause)])


def test_nor_does_another_team_see_or_dismiss_the_concern(
    signed_in, new_operator, member, own, beta
):
    refuse(own, contract=own.agree(beta))
    peer = signed_in(new_operator(team=teams.DEFAULT))

    assert peer.get(cause_page(member)).status_code == 404
    assert "dismissed already" in dismiss(peer, dismiss_form(member))
    assert "10 requests" in member.words("/")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (Code.RATE_LIMITED, "was refused for going too fast"),
        (Code.MAX_CONTRACTS_REACHED, "was refused a contract"),
        (Code.INVALID_SIGNATURE, "failed the signature check"),
        (Code.FORBIDDEN, "what it may not do"),
    ],
)
def test_a_concern_stays_for_a_day(instance, member, own, code, words):
    refuse(own, code=code)
    age(instance, own, "23 hours")
    queries.prune()
    assert words in member.words("/")

    age(instance, own, "61 minutes")
    assert CALM in member.words("/")

    queries.prune()
    assert not instance.sql("SELECT 1 FROM oversight_incident WHERE agent_id = %s", own.id)


def test_an_hourly_limit_is_remembered_but_capacity_that_refused_nothing_is_not(
    instance, member, new_agent, team, beta
):
    talker = new_agent(team=team, messages_per_hour=1)
    full = new_agent(team=team, max_contracts=1)
    ok(talker.send(talker.agree(beta)))
    contract = full.agree(beta)
    assert member.words("/").count("is at its limit of 1 ") == 2

    instance.sql("DELETE FROM access_usage WHERE agent_id = %s", talker.id)
    ok(beta.act("close", contract))

    words = member.words("/")
    assert words.startswith("(1) Overview")
    assert f"{talker.name} reached its limit of 1 messages an hour" in words


def test_beside_a_worker_a_page_checks_only_the_agents_that_acted_last(
    instance, member, new_agent, team, beta
):
    quiet, busy = new_agent(team=team), new_agent(team=team, messages_per_hour=1)
    quiet.agree(beta)
    contract = busy.agree(beta)
    instance.sql("SELECT a2a.roll_up(now())")
    try:
        limits.check_all()
        instance.sql("UPDATE access_agent SET max_contracts = 1 WHERE id = %s", quiet.id)
        for _ in range(limits.LATEST_CHANGES):
            beta.propose(busy)
        ok(busy.send(contract))

        assert re.findall(r"(\S+) is at its limit", member.words("/")) == [busy.name]
        limits.check_all()
        assert f"{quiet.name} is at its limit" in member.words("/")
    finally:
        instance.sql("UPDATE oversight_mark SET limits_checked_at = NULL")


class TestDismissing:
    def test_a_member_does_it_for_their_team_and_an_admin_for_everybody(
        self, instance, signed_in, new_operator, boss, member, operator, team, own
    ):
        mate, page = signed_in(new_operator(team=team)), f"/agents/{own.name}"
        refuse(own)
        cause = cause_page(member)

        assert "You dismissed 1 concern for your team" in dismiss(member, dismiss_form(member))
        assert CALM in mate.words("/")
        assert f"{operator.name} dismissed this" in mate.words(cause)
        assert "10 requests" in boss.words(page)
        entry = instance.audit("actor_id", operator.id)[-1]
        assert (entry["action"], str(entry["agent_id"])) == ("concern.dismissed", own.id)

        refuse(own, 1)
        assert "11 requests" in mate.words("/")
        assert "11 requests" not in dismiss(boss, dismiss_form(boss, page))
        assert CALM in mate.words("/")

    def test_does_not_follow_the_agent_to_another_team(
        self, shell, signed_in, new_operator, member, own
    ):
        other = teams.add(shell, unique("team")).name
        refuse(own)
        dismiss(member, dismiss_form(member))

        agents.transfer(shell, own.name, other)

        assert "10 requests" in signed_in(new_operator(team=other)).words("/")

    def test_a_deadline_leaves_it_for_the_other_side(
        self, shell, signed_in, new_operator, new_agent, member, own
    ):
        other = teams.add(shell, unique("team")).name
        own.agree(new_agent(team=other), expires_in_hours=0.5)

        assert CALM in dismiss(member, dismiss_form(member))
        assert "about to expire" in signed_in(new_operator(team=other)).words("/")

    def test_from_a_stale_page_hides_nothing_later(self, member, own):
        refuse(own)
        stale = dismiss_form(member)
        refuse(own, 1)

        words = dismiss(member, stale)

        assert "It has happened again" in words
        assert "11 requests" in words

    def test_cannot_be_done_ahead_of_the_trouble(self, member, own):
        refuse(own)
        assert CALM in dismiss(member, dismiss_form(member) | {"version": "2999-01-01"})
        refuse(own, 1)
        assert "11 requests" in member.words("/")

    def test_holds_against_a_stray_refusal_much_later(self, instance, member, own):
        refuse(own)
        age(instance, own, "2 hours")
        dismiss(member, dismiss_form(member))
        refuse(own, 1)
        assert CALM in member.words("/")

    def test_all_of_a_kind_spares_those_that_came_later(self, member, own, beta):
        for _ in range(21):
            own.propose(beta, expires_in_hours=0.5)
        listing = "/concerns?kind=deadline"
        assert "18 more of these" in member.words("/")
        assert member.words(f"{listing}&page=9").count("A contract is about") == 1
        stale = dismiss_form(member, listing)
        own.propose(beta, title="Later but sooner", expires_in_hours=0.2)

        words = dismiss(member, stale)

        assert "You dismissed 21 concerns for your team. 1 came or went on after" in words
        assert "Later but sooner" in words

    def test_with_faulty_fields_says_which(self, member, own):
        refuse(own)
        form = dismiss_form(member)
        for name, value, said in [
            ("kind", "approval", "cannot be dismissed"),
            ("kind", "\0", "kind must be one of"),
            ("id", "x", "id must be"),
            ("version", "", "version is required"),
        ]:
            answer = member.submit("/concerns/dismiss", **form | {name: value})
            assert (answer.status_code, said in answer.text) == (400, True), name
        away = member.submit("/concerns/dismiss", **form | {"next": "//other.example"})
        assert away.headers["Location"] == "/"
