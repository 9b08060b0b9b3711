"""Naming alert addresses, telling them apart, and switching them on again."""

import pytest

from access.operators import roles
from core.actors import SYSTEM
from core.scopes import system_scope
from oversight import alerts
from tests.support.peer import ok
from webhooks import alert_addresses, subscriptions
from webhooks.delivery import alert_queue
from webhooks.models import Delivery, Webhook


def stored(operator):
    with system_scope():
        return list(Webhook.objects.filter(operator=operator).order_by("created_at"))


def queued(webhook):
    with system_scope():
        return list(Delivery.objects.filter(webhook=webhook, status="pending"))


def switch_off(webhook):
    with system_scope():
        subscriptions.switch_off(SYSTEM, webhook, "It answered 410 Gone.", secret_is_safe=True)


@pytest.fixture
def address(member, operator, receiver):
    member.submit("/alerts", url=f"{receiver.url}/first-secret", name=" Night  shift ")
    return stored(operator)[0]


def test_addresses_at_one_host_differ_on_every_page_and_show_no_secret(
    member, operator, receiver, address
):
    for end in ("second", "third"):
        member.submit("/alerts", url=f"{receiver.url}/{end}-secret")

    labels = [each.label for each in stored(operator)]

    assert (labels[0], len(set(labels))) == ("Night shift", 3)
    for each in stored(operator):
        for path in ("/alerts", f"/alerts/{each.id}/rename", f"/alerts/{each.id}/remove"):
            assert each.label in member.words(path)
            assert "-secret" not in member.get(path).text


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (
            "https://discord.com/api/webhooks/12/SECRET?wait=1",
            "https://discord.com/api/webhooks/12/…",
        ),
        (
            "https://hooks.slack.com/services/T1/B2/SECRET",
            "https://hooks.slack.com/services/T1/B2/…",
        ),
        ("https://hooks.slack.com/services/T1/BSECRET", "https://hooks.slack.com/…"),
        ("https://chat.example/api/webhooks/12/SECRET", "https://chat.example/…"),
    ],
)
def test_only_a_known_services_channel_is_shown_of_a_path(url, shown):
    assert alert_addresses.without_secret(url) == shown


def test_a_name_is_text_is_unique_and_is_not_undone_by_a_stale_form(
    member, operator, receiver, address
):
    path = f"/alerts/{address.id}/rename"
    seen = member.version_on(path)
    assert member.submit("/alerts", url=receiver.url, name="night SHIFT").status_code == 409
    assert member.submit(path, version=seen, name="x" * 61).status_code == 400

    member.submit(path, version=seen, name="<b>Day</b>")

    assert member.submit(path, version=seen, name="Night").status_code == 409
    assert "&lt;b&gt;Day" in member.get("/alerts").text
    assert [each.name for each in stored(operator)] == ["<b>Day</b>"]
    assert "webhook.renamed" in member.words("/audit")


def test_a_switched_off_address_is_nowhere_said_to_be_receiving(member, receiver, address):
    switch_off(address)

    again = member.submit("/alerts", url=f"{receiver.url}/first-secret")
    tested = member.submit(f"/alerts/{address.id}/test")

    assert (again.status_code, "It is switched off" in again.text) == (409, True)
    assert (tested.status_code, queued(address)) == (409, [])
    assert "None is switched on, so nobody wakes you." in member.words("/alerts")
    assert "It is switched off already" in member.words(f"/alerts/{address.id}/remove")


def test_switched_on_again_it_hears_of_what_still_needs_a_person(member, own, address):
    ok(own.post("/approvals", {"action": "Pay the bill"}))
    alerts.queue_new()
    switch_off(address)
    assert queued(address) == []

    member.submit(f"/alerts/{address.id}/on", version=member.version_on("/alerts"))
    alerts.queue_new()

    (post,) = queued(address)
    assert [each["kind"] for each in post.data["alerts"]] == ["approval"]
    assert "nobody wakes you" not in member.words("/alerts")


def test_a_stale_page_neither_lifts_a_later_switching_off_nor_removes_what_is_on_again(
    member, operator, address
):
    on, remove = f"/alerts/{address.id}/on", f"/alerts/{address.id}/remove"
    switch_off(address)
    seen = member.version_on("/alerts")
    member.submit(on, version=seen)
    assert member.submit(remove, version=seen).status_code == 409
    switch_off(address)

    assert member.submit(on, version=seen).status_code == 409
    assert [each.is_active for each in stored(operator)] == [False]


def test_nobody_else_can_rename_or_switch_on_an_address(boss, address):
    for end in ("rename", "on"):
        assert boss.submit(f"/alerts/{address.id}/{end}", name="Mine").status_code == 404


def test_what_was_queued_for_an_admin_is_not_sent_once_they_are_a_member(
    shell, admin, operator, own, alpha, address
):
    roles.change(shell, operator.name, is_admin=True)
    about = {"trail": [], "disk": [], "switch": [], "approval": [alpha.id], "limit": [own.id]}
    told = [{"kind": k, "text": k, "agent_ids": [*map(str, ids)]} for k, ids in about.items()]
    with system_scope():
        alert_queue.add(address, told)
    (post,) = queued(address)

    roles.change(shell, operator.name, is_admin=False)

    sent = alert_queue.to_send(post.id, post.data)["alerts"]
    assert [each["kind"] for each in sent] == ["switch", "limit"]
