from collections import Counter

import pytest

from access.credentials import keys
from tests.support.races import sent_at_once


class TestTheMinute:
    def test_all_keys_of_an_agent_share_it_even_in_a_race(self, shell, new_agent):
        agent = new_agent(requests_per_minute=10)
        second = keys.issue(shell, agent.name)
        twin = agent.with_key({"key_id": second.key_id, "signing_secret": second.signing_secret})

        answers = sent_at_once([each.build("GET", "/me") for each in (agent, twin) * 15])

        assert Counter(a.status_code for a in answers) == {200: 10, 429: 20}


@pytest.mark.parametrize("meter", ["proposals_per_hour", "messages_per_hour"])
class TestTheHour:
    @pytest.fixture
    def agent(self, new_agent, meter):
        return new_agent(**{meter: 3})

    @pytest.fixture
    def build(self, agent, beta, meter):
        """Builds a request that uses one unit, or with other fields one that is refused."""
        path, good = f"/contracts/{beta.agree(agent)}/messages", {"content": [1]}
        if meter == "proposals_per_hour":
            path, good = "/contracts", {"title": "A job", "invitees": [beta.name]}
        return lambda fields=good, **options: agent.build("POST", path, fields, **options)

    def test_a_race_admits_exactly_the_limit(self, build):
        answers = sent_at_once([build() for _ in range(16)])

        assert Counter(a.status_code for a in answers) == {201: 3, 429: 13}
