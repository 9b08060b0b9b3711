import re

import pytest
from standardwebhooks import Webhook

from a2a.celery import app
from oversight import alerts
from tests.support.browser import PASSWORD
from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.races import at_once
from tests.support.receiver import answer

HOSTILE = "@everyone <!channel> `x` [pay](https://other.example) \u202e" + "😀" * 140


def ask(agent, action="Deploy"):
    return ok(agent.post("/approvals", {"action": action}))["id"]


def next_alert(receiver):
    app.send_task("a2a.tasks.alert")
    return receiver.next()


def queued(instance, operator):
    return instance.column(
        "SELECT data FROM webhooks_delivery delivery JOIN webhooks_webhook hook"
        " ON hook.id = webhook_id WHERE operator_id = %s ORDER BY delivery.created_at",
        operator.id,
    )


def test_all_that_is_new_comes_in_one_signed_delivery_and_only_once(
    instance, member, operator, own, beta, receiver
):
    approvals = [ask(own), ask(own)]
    ask(beta, "Another team's business")
    contract = own.propose(beta, expires_in_hours=0.5)
    secret = re.search(r"whsec_[\w+/=]+", member.submit("/alerts", url=receiver.url).text)[0]

    alert = next_alert(receiver)

    told = Webhook(secret).verify(alert.body, alert.headers)
    pages = [*(f"approvals/{each}" for each in approvals[::-1]), f"contracts/{contract}"]
    assert told["event"] == "alert"
    assert [each["url"] for each in told["data"]["alerts"]] == [
        f"{instance.url}/{p}" for p in pages
    ]
    ask(own, "One more")
    at_once(*[alerts.send_news] * 4)
    eventually(lambda: len(queued(instance, operator)) > 1)
    alerts.send_news()
    assert [len(each["alerts"]) for each in queued(instance, operator)] == [3, 1]


def test_the_switch_is_told_of_while_it_is_on_and_when_it_goes_off(frozen, boss, member, receiver):
    member.submit("/alerts", url=receiver.url)

    frozen()
    (on,) = next_alert(receiver).json["data"]["alerts"]
    boss.submit("/kill-switch/off", password=PASSWORD)
    (off,) = next_alert(receiver).json["data"]["alerts"]

    assert on["text"].endswith("turned the kill switch on: a test")
    assert off["text"].endswith("turned the kill switch off")


def test_a_discord_post_fits_and_mentions_nobody(instance, member, own, receiver):
    for _ in range(8):
        ask(own, HOSTILE)
    member.submit("/alerts", url=receiver.url, service="discord")

    alert = next_alert(receiver)

    content = alert.json["content"]
    assert alert.path.endswith("?wait=true")
    assert alert.json["allowed_mentions"] == {"parse": []}
    assert len(content.encode("utf-16-le")) <= 2 * 2000
    outside_code = re.sub("`[^`]*`", "", content).split()
    assert len(outside_code) == 6
    assert all(each.startswith(instance.url) for each in outside_code)
    assert "And 3 more" in content
    assert "\u202e" not in content


def test_a_slack_post_has_markup_only_in_its_links(instance, member, own, receiver):
    approval = ask(own, HOSTILE)
    member.submit("/alerts", url=receiver.url, service="slack")

    post = next_alert(receiver).json

    words, link = (block["text"] for block in post["blocks"])
    assert words["type"] == "plain_text"
    assert "<" not in words["text"] + post["text"]
    assert link["text"].startswith(f"<{instance.url}/approvals/{approval}|")


def test_an_address_is_secret_is_its_owners_alone_and_shows_its_last_result(
    instance, member, boss, operator, receiver
):
    url = f"{receiver.url}/private-token"
    receiver.behave = answer(404)
    member.submit("/alerts", url=f" {url} ", service="slack")
    assert member.submit("/alerts", url=url).status_code == 409
    test = re.search(r"/alerts/[\w-]+/test", member.get("/alerts").text)[0]

    assert boss.submit(test).status_code == 404
    member.submit(test)

    assert receiver.next().path.endswith("/private-token")
    eventually(lambda: "Answered 404" in member.words("/alerts"))
    stored = instance.sql("SELECT * FROM webhooks_webhook WHERE operator_id = %s", operator.id)
    seen = [
        stored,
        instance.audit("actor_id", operator.id),
        instance.logs(),
        member.words("/alerts"),
    ]
    assert "private-token" not in str(seen)
    member.submit(test.replace("/test", "/remove"))
    assert "None yet" in member.words("/alerts")


@pytest.mark.parametrize("url", ["https://10.0.0.1/", "ftp://example.org/", "discord", ""])
def test_a_bad_address_is_refused_and_kept_in_the_form(member, url):
    page = member.submit("/alerts", url=url)

    assert (page.status_code, f'name="url" value="{url}"' in page.text) == (400, True)


def test_a_disabled_operator_is_told_nothing(instance, boss, member, operator, own, receiver):
    member.submit("/alerts", url=receiver.url)
    boss.submit(f"/people/{operator.name}/disable")
    ask(own)

    alerts.send_news()

    assert queued(instance, operator) == []
