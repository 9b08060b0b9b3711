import time

import pytest
from django.conf import settings

from a2a import tasks
from tests.support.instance import eventually
from tests.support.peer import code, http, new_address, ok

LIMITED = (429, "RATE_LIMITED")


class TestTheMinute:
    def test_every_signed_answer_reports_the_allowance(self, new_agent):
        agent = new_agent(requests_per_minute=2)

        answers = [agent.get("/me"), agent.get("/contracts/none"), agent.get("/me")]

        assert [a.status_code for a in answers] == [200, 404, 429]
        assert [a.headers["X-RateLimit-Remaining"] for a in answers] == ["1", "0", "0"]
        assert {a.headers["X-RateLimit-Limit"] for a in answers} == {"2"}
        assert time.time() < int(answers[2].headers["X-RateLimit-Reset"]) <= time.time() + 61

    def test_it_slides_and_retry_after_is_honest(self, instance, new_agent):
        agent = new_agent(requests_per_minute=2)
        window = f"a2a:minute:{agent.id}"
        ok(agent.get("/me")), ok(agent.get("/me"))
        oldest = instance.redis.zrange(window, 0, 0)[0]

        instance.redis.zincrby(window, -30e6, oldest)
        wait = int(agent.get("/me").headers["Retry-After"])
        assert 0 < wait <= 30
        instance.redis.zincrby(window, -wait * 1e6, oldest)

        assert [agent.get("/me").status_code for _ in range(2)] == [200, 429]

    def test_a_limited_request_cannot_be_replayed_later(self, instance, new_agent):
        agent = new_agent(requests_per_minute=1)
        ok(agent.get("/me"))
        request = agent.build("GET", "/me")

        assert code(http.send(request)) == LIMITED
        instance.redis.delete(f"a2a:minute:{agent.id}")
        assert code(http.send(request)) == (401, "NONCE_REPLAY")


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

    def test_refusals_and_repeats_use_no_unit(self, build):
        free = [build({}), build({}), build({}), build(key="k"), build(key="k"), build(key="k")]

        statuses = [http.send(each).status_code for each in [*free, build(), build(), build()]]

        assert statuses == [400] * 3 + [201] * 5 + [429]
        assert http.send(build(key="k")).status_code == 201
        assert code(http.send(build({}))) == LIMITED

    def test_it_slides_and_retry_after_is_honest(self, instance, agent, build):
        older = "UPDATE access_usage SET at = at - %s * interval '1s' WHERE agent_id = %s AND number = 1"
        for _ in range(3):
            ok(http.send(build()))

        instance.sql(older, 3000, agent.id)
        refused = http.send(build())
        wait = int(refused.headers["Retry-After"])
        assert 500 < wait <= 600
        assert refused.headers["X-RateLimit-Limit"] == "3"
        instance.sql(older, wait, agent.id)
        tasks.prune()

        assert [http.send(build()).status_code for _ in range(2)] == [201, 429]


class TestAddresses:
    def test_health_is_limited_for_each_address(self, instance):
        def health(address):
            return http.get(f"{instance.url}/api/v1/health", headers={"X-Forwarded-For": address})

        address = new_address()
        # The window is fixed, so twice the limit is the most that can pass.
        answers = [health(f"192.0.2.{n}, {address}") for n in range(61)]

        assert {a.status_code for a in answers[:30]} == {200}
        assert int(next(a for a in answers if a.status_code == 429).headers["Retry-After"]) > 0
        assert health(new_address()).status_code == 200

    def test_failures_are_limited_but_never_block_a_right_signature(self, alpha):
        for _ in range(settings.A2A_FAILURES_PER_MINUTE):
            assert alpha.get("/me", secret="guess").status_code == 401

        eventually(lambda: code(alpha.get("/me", secret="guess")) == LIMITED)

        assert alpha.get("/me").status_code == 200
        assert alpha.get("/projects").status_code == 404
        assert alpha.request("PUT", "/me").status_code == 405
        assert alpha.post("/contracts", body=b" " * 51_201).status_code == 413
