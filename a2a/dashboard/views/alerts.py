"""The addresses to which a person's alerts are posted."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard import forms
from a2a.dashboard.forms.people import AlertAddress
from a2a.dashboard.pages import GET_OR_POST, POST, PageContext, signed_in
from oversight import agent_summaries
from webhooks import alert_addresses
from webhooks.models import Webhook


@signed_in(GET_OR_POST)
def listing(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        fields = values | {"service": values["service"].lower()}
        webhook, secret = alert_addresses.add(page.actor, fields)
        if webhook.service == Webhook.Service.PLAIN:
            return page.render("settings/alert_secret", secret=secret)
        return page.redirect("Alerts will go there. Send a test to see one.", "alerts")

    return page.form(
        "settings/alerts",
        AlertAddress,
        submit,
        webhooks=agent_summaries.alert_webhooks(page.actor),
        services=Webhook.Service.choices,
        poll_url=reverse("alerts"),
    )


@signed_in(POST)
def test(page: PageContext, webhook_id: UUID) -> HttpResponse:
    alert_addresses.test(page.actor, webhook_id)
    return page.redirect("A test is on its way.", "alerts")


@signed_in(GET_OR_POST)
def remove(page: PageContext, webhook_id: UUID) -> HttpResponse:
    return page.confirm(
        lambda _: alert_addresses.remove(page.actor, webhook_id),
        done="No more alerts go there.",
        heading="Stop sending alerts there?",
        subject=alert_addresses.find(page.actor, webhook_id).url,
        explanation="The address is forgotten. You can add it again.",
        button="Remove the address",
        is_destructive=True,
        back="alerts",
    )
