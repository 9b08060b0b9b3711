"""The addresses at which a person is told of what needs them."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import ACT, FORM, Visit, signed_in
from oversight import agent_summaries
from webhooks import alert_addresses
from webhooks.models import Webhook


@signed_in(FORM)
def listing(visit: Visit) -> HttpResponse:
    def add() -> HttpResponse:
        fields = {"url": visit.typed("url"), "service": visit.typed("service").lower()}
        webhook, secret = alert_addresses.add(visit.actor, fields)
        if webhook.service == Webhook.Service.PLAIN:
            return visit.page("settings/alert_secret", secret=secret)
        return visit.done("Alerts will go there. Send a test to see one.", reverse("alerts"))

    return visit.form(
        "settings/alerts",
        add,
        hooks=agent_summaries.alert_hooks(visit.actor),
        services=Webhook.Service.choices,
        poll_url=reverse("alerts"),
    )


@signed_in(ACT)
def test(visit: Visit, webhook_id: UUID) -> HttpResponse:
    alert_addresses.test(visit.actor, webhook_id)
    return visit.done("A test is on its way.", reverse("alerts"))


@signed_in(FORM)
def remove(visit: Visit, webhook_id: UUID) -> HttpResponse:
    def act() -> HttpResponse:
        alert_addresses.remove(visit.actor, webhook_id)
        return visit.done("No more alerts go there.", reverse("alerts"))

    return visit.confirm(
        act,
        heading="Stop sending alerts there?",
        subject=alert_addresses.find(visit.actor, webhook_id).url,
        explanation="The address is forgotten. You can add it again.",
        button="Remove the address",
        is_grave=True,
        back=reverse("alerts"),
    )
