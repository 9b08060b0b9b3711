"""Managing webhooks through the API."""

from urllib.parse import quote

import pytest

from access import agents
from tests.support.events.webhooks import HOOK, SECRET, deliveries
from tests.support.peer import code, ok


class TestManaging:
    def test_a_secret_is_made_shown_once_and_stored_encrypted(
        self, instance, subscribe, receiver, beta
    ):
        made = subscribe(beta, f"{receiver.url}/token-in-the-path")
        secret = made.pop("secret")

        assert secret.startswith("whsec_")
        assert ok(beta.get(HOOK))["data"] == [made]
        assert (len(made["events"]), made["is_active"], made["failure_count"]) == (20, True, 0)
        assert secret not in str(instance.sql("SELECT * FROM webhooks_webhook"))
        assert "token-in-the-path" not in str(instance.audit("agent_id", beta.id))

    def test_a_known_url_keeps_its_id(self, subscribe, receiver, beta):
        first = subscribe(beta, receiver.url, secret=SECRET)
        again = subscribe(beta, f" {receiver.url} ", events=["Contract.*", "task.created"])

        assert (again["id"], again["events"]) == (first["id"], ["contract.*", "task.created"])
        assert "secret" not in first | again

    @pytest.mark.parametrize(
        ("fields", "says"),
        [
            ({"url": None}, "url is required"),
            ({"url": "not a url"}, "https://"),
            ({"secret": "short"}, "16 characters"),
            ({"secret": "whsec_QQ========="}, "16 characters"),
            ({"secret": "whsec_not base64 at all"}, "base64"),
            ({"events": ["mesage"]}, "invitation, message"),
            ({"events": "message"}, "array"),
        ],
    )
    def test_a_bad_field_is_told_what_is_valid(self, receiver, beta, fields, says):
        response = beta.post(HOOK, {"url": receiver.url, **fields})

        assert code(response) == (400, "VALIDATION_ERROR")
        assert says in response.json()["error"]

    def test_there_are_at_most_ten(self, subscribe, receiver, beta):
        for number in [*range(10), 0]:
            subscribe(beta, f"{receiver.url}/{number}")

        assert "at most 10" in beta.post(HOOK, {"url": receiver.url}).json()["error"]

    def test_one_is_removed_by_query_or_body(self, subscribe, receiver, beta):
        one, other = (subscribe(beta, f"{receiver.url}?a={n}&b=+")["url"] for n in (1, 2))

        assert ok(beta.request("DELETE", f"{HOOK}?url={quote(one)}", key="k")) == {"success": True}
        assert code(beta.request("DELETE", f"{HOOK}?url={quote(other)}", key="k"))[0] == 422
        assert ok(beta.request("DELETE", HOOK, {"url": other})) == {"success": True}
        assert code(beta.request("DELETE", HOOK, {"url": other})) == (404, "NOT_FOUND")
        assert code(beta.request("DELETE", HOOK)) == (400, "VALIDATION_ERROR")

    def test_not_even_an_admin_agent_reaches_anothers(
        self, shell, subscribe, receiver, alpha, beta
    ):
        agents.appoint(shell, alpha.name, is_admin=True)
        webhook = subscribe(beta, receiver.url)["id"]
        delivery = ok(beta.post(f"{HOOK}/{webhook}/test"))["id"]
        fields = {"url": receiver.url, "since": "2020-01-01"}

        for whose, refusal in [(beta.id, 403), ("me", 404)]:
            base = f"/agents/{whose}/webhook"
            for path in (
                f"{webhook}/test",
                f"{webhook}/replay",
                f"{webhook}/rotate-secret",
                f"deliveries/{delivery}/replay",
            ):
                assert alpha.post(f"{base}/{path}", fields).status_code == refusal
            assert alpha.get(f"{base}/deliveries/{delivery}").status_code == refusal
            assert alpha.request("DELETE", base, fields).status_code == refusal
        assert alpha.post(f"/agents/{beta.id}/webhook", fields).status_code == 403
        assert deliveries(alpha) == []
