"""Adding a webhook on an agent's page, and what the pages say of its deliveries."""

import re

import pytest

from tests.support.browser import link_in
from tests.support.dashboard.joining import join
from tests.support.peer import ok
from webhooks import subscriptions
from webhooks.delivery import attempts
from webhooks.delivery.transport import Outcome

HOOKS = "/agents/me/webhook"


def secret_in(page):
    assert page.headers["Cache-Control"] == "no-store"
    return re.search(r"whsec_[\w+/=]+", page.text)[0]


def stored_secrets(shell, agent):
    (webhook,) = subscriptions.of_agent(shell, agent.name)
    stored = webhook.encrypted_secret, webhook.encrypted_previous_secret
    return [subscriptions.decrypt(webhook.id, each) for each in stored if each]


def test_a_person_adds_a_webhook_and_sees_its_secret_once(instance, shell, member, own, receiver):
    path = f"/agents/{own.name}/webhooks/new"
    for fields in ({"url": "no address"}, {"url": receiver.url, "events": "nothing"}):
        mistaken = member.submit(path, **fields)
        assert (mistaken.status_code, f'value="{fields["url"]}"' in mistaken.text) == (400, True)

    secret = secret_in(member.submit(path, url=receiver.url, events="message, task.*"))

    assert member.submit(path, url=receiver.url).status_code == 409
    (webhook,) = ok(own.get(HOOKS))["data"]
    assert (webhook["events"], stored_secrets(shell, own)) == (["message", "task.*"], [secret])
    page = f"/agents/{own.name}/webhooks/{webhook['id']}"
    assert secret not in member.get(page).text + str(instance.audit("agent_id", own.id))

    for fields, number in ({"overlap": "on"}, 2), ({}, 1):
        made = member.submit(
            f"{page}/secret", version=member.version_on(f"{page}/secret"), **fields
        )
        old, secret = secret, secret_in(made)
        assert stored_secrets(shell, own) == [secret, old][:number]


@pytest.mark.parametrize("ending", ["handed over", "its key changed the secret", None])
def test_a_persons_webhook_ends_only_with_a_credential_that_had_a_hand_in_it(
    instance, shell, member, own, receiver, ending
):
    page = f"/agents/{own.name}"
    member.submit(f"{page}/webhooks/new", url=receiver.url)
    if ending == "handed over":
        ok(join(instance, link_in(member.submit(f"{page}/link"))))
    elif ending:
        ok(own.post(f"{HOOKS}/{ok(own.get(HOOKS))['data'][0]['id']}/rotate-secret", {}))

    member.submit(f"{page}/keys/{own.key_id}/revoke")

    assert subscriptions.of_agent(shell, own.name)[0].is_active == (ending is None)


def fail(instance, webhook_id, **outcome):
    """Record a failed attempt at each of the webhook's deliveries."""
    for row in instance.sql("SELECT * FROM webhooks_delivery WHERE webhook_id = %s", webhook_id):
        known = {name: row.get(name) for name in attempts.Claim._fields}
        attempts.record(attempts.Claim(**known), Outcome(row["created_at"], **outcome))


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        ({"error": "All connection attempts failed"}, "Nothing accepted .* receiver is running"),
        ({"status_code": 401}, "Answered 401 Unauthorized .* has the current secret"),
        ({"status_code": 302}, "Answered 302 Found .* No redirect is followed"),
        ({"status_code": 599}, "Answered 599 in .* receiver's log"),
    ],
)
def test_a_failure_is_told_in_plain_words_with_the_next_step(
    instance, member, operator, own, receiver, outcome, words
):
    hook = ok(own.post(HOOKS, {"url": receiver.url}))["id"]
    member.submit("/alerts", url=receiver.url)
    (alerts,) = instance.column(
        "SELECT id FROM webhooks_webhook WHERE operator_id = %s", operator.id
    )
    page = f"/agents/{own.name}/webhooks/{hook}"
    for webhook_id, path in (hook, page), (alerts, f"/alerts/{alerts}"):
        member.submit(f"{path}/test")
        fail(instance, webhook_id, **outcome)

    for path in (page, f"/agents/{own.name}", "/alerts"):
        assert re.search(words, member.words(path)), path
        assert "connection attempts" not in member.words(path)


def test_a_delivery_names_and_links_its_contract(member, own, beta, receiver):
    hook = ok(own.post(HOOKS, {"url": receiver.url}))["id"]
    contract = beta.propose(own, title="Check <the> ledger")

    page = member.get(f"/agents/{own.name}/webhooks/{hook}").text

    assert f'href="/contracts/{contract}"><bdi>Check &lt;the&gt; ledger' in page
