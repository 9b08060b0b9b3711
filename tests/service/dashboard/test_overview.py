import re
from unittest.mock import patch

from access import agents
from access.operators import teams
from oversight import activity
from tests.support.instance import unique
from tests.support.peer import ok


def test_charts_count_each_message_once_before_and_after_the_sweep(
    instance, member, own, alpha, beta
):
    contract = own.agree(alpha, beta)
    ok(alpha.send(alpha.agree(beta)))  # none of the member's business
    alpha.send(contract, {})

    def figures(span):
        words = member.words(f"/?span={span}")
        return [int(n) for n in re.findall(r"(?:Messages|Refusals) (\d+)", words)], words

    for sent in (1, 2):
        ok(own.send(contract)), ok(own.send(contract)), ok(beta.send(contract))
        own.send(contract, {})
        for _ in range(2):
            for span in activity.SPANS:
                numbers, words = figures(span)
                assert numbers == [3 * sent, sent]
                assert f"{own.name}and{beta.name} {2 * sent} sent, {sent} back" in words
                assert f"EMPTY_MESSAGE{sent}" in words
            instance.sql("SELECT a2a.roll_up(now())")


def test_refusals_and_pairs_link_to_their_conversations(instance, member, own, beta):
    contract = own.agree(beta, title="Invoices")
    ok(own.send(contract)), own.send(contract, {}), own.get("/contracts/none")

    for _ in range(2):
        page = member.get("/").text
        assert f'href="/contracts?agent={own.name}&amp;agent={beta.name}"' in page
        assert f'href="/contracts/{contract}">{own.name} in <bdi>Invoices' in page
        assert f'href="/audit?agent={own.name}&amp;action=request.refused"' in page
        instance.sql("SELECT a2a.roll_up(now())")


def test_an_agent_takes_its_counts_along_to_another_team(
    instance, shell, member, team, alpha, beta
):
    ok(alpha.send(alpha.agree(beta)))
    instance.sql("SELECT a2a.roll_up(now())")

    agents.transfer(shell, alpha.name, team)

    for _ in range(2):
        assert "Messages 1 in all" in member.words("/")
        instance.sql("SELECT a2a.roll_up(now())")


def test_a_member_of_two_teams_counts_a_message_between_them_once(
    instance, shell, member, operator, new_agent, own, beta
):
    other = teams.add(shell, unique("team")).name
    teams.join(shell, other, operator)
    second = new_agent(team=other)
    ok(own.send(own.agree(second, beta))), ok(second.send(second.agree(beta)))
    instance.sql("SELECT a2a.roll_up(now())")

    with patch.object(activity, "MANY_CONTRACTS", 2):
        words = member.words("/")

    assert "Messages 2 in all" in words
    assert "2 agents and about 2 open contracts" in words
    assert words.count("1 sent, 0 back") == 3
    assert "2 agents and 2 open contracts" in member.words("/")


def test_what_has_left_a_span_is_not_counted_with_or_without_the_sweep(instance, member, own, beta):
    contract = own.agree(beta)
    ok(own.send(contract)), ok(own.send(contract))
    instance.sql("SELECT a2a.roll_up(now())")
    # Move the counts and the last sweep 70 minutes into the past.
    instance.sql(
        "UPDATE oversight_messagecount SET start = start - interval '70 minutes'"
        " WHERE sender_id = %s AND grain = 'minute'",
        own.id,
    )
    instance.sql(
        "UPDATE oversight_teamcount SET start = start - interval '70 minutes' WHERE grain ="
        " 'minute' AND team_id = (SELECT team_id FROM access_agent WHERE id = %s)",
        own.id,
    )
    instance.sql("UPDATE oversight_mark SET totalled_at = totalled_at - interval '70 minutes'")
    ok(beta.send(contract))

    # The first sweep after an upgrade has no totals, and makes them from the stored counts.
    for change in "", "UPDATE oversight_mark SET totalled_at = NULL;", "":
        hour, day = member.words("/?span=hour"), member.words("/?span=day")
        assert re.findall(r"Messages (\d+).* (\d sent, \d) back", hour) == [("1", "1 sent, 0")]
        assert re.findall(r"Messages (\d+).* (\d sent, \d) back", day) == [("3", "2 sent, 1")]
        instance.sql(f"{change} SELECT a2a.roll_up(now())")
