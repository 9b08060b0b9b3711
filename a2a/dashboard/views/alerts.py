"""The addresses to which a person's alerts are posted."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard import forms
from a2a.dashboard.forms.people import AlertAddress, AlertName
from a2a.dashboard.pages import GET_OR_POST, POST, PageContext, signed_in
from oversight import agent_summaries
from webhooks import alert_addresses
from webhooks.models import Webhook
from webhooks.serializers import MAX_ALERT_NAME_LENGTH


@signed_in(GET_OR_POST)
def listing(page: PageContext) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        fields = values | {"service": values["service"].lower()}
        webhook, secret = alert_addresses.add(page.actor, fields)
        if webhook.service == Webhook.Service.PLAIN:
            return page.render("settings/alert_secret", secret=secret)
        return page.redirect("Alerts will go there. Send a test to see one.", "alerts")

    found = agent_summaries.alert_webhooks(page.actor)
    return page.form(
        "settings/alerts",
        AlertAddress,
        submit,
        webhooks=[(each, alert_addresses.shown_address(each), last) for each, last in found],
        is_any_on=any(each.is_active for each, _ in found),
        longest_name=MAX_ALERT_NAME_LENGTH,
        services=Webhook.Service.choices,
        poll_url=reverse("alerts"),
    )


@signed_in(POST)
def test(page: PageContext, webhook_id: UUID) -> HttpResponse:
    alert_addresses.test(page.actor, webhook_id)
    return page.redirect("A test is on its way.", "alerts")


@signed_in(POST)
def switch_on(page: PageContext, webhook_id: UUID) -> HttpResponse:
    alert_addresses.switch_on(page.actor, webhook_id, page.read(forms.Confirmation)["version"])
    return page.redirect("It is switched on. Send a test to see that it works.", "alerts")


@signed_in(GET_OR_POST)
def rename(page: PageContext, webhook_id: UUID) -> HttpResponse:
    def submit(values: forms.Values) -> HttpResponse:
        alert_addresses.rename(page.actor, webhook_id, values, values["version"])
        return page.redirect("The name is saved.", "alerts")

    webhook = alert_addresses.find(page.actor, webhook_id)
    return page.form(
        "settings/alert_name",
        AlertName,
        submit,
        initial={"name": webhook.name},
        version=webhook.label,
        subject=_describe(webhook),
        longest_name=MAX_ALERT_NAME_LENGTH,
    )


@signed_in(GET_OR_POST)
def remove(page: PageContext, webhook_id: UUID) -> HttpResponse:
    def submit(values: forms.Values) -> None:
        alert_addresses.remove(page.actor, webhook_id, values["version"] or None)

    webhook = alert_addresses.find(page.actor, webhook_id)
    effect = "No more alerts go there" if webhook.is_active else "It is switched off already"
    return page.confirm(
        submit,
        version=webhook.version,
        done="The address is removed.",
        heading="Remove this address?",
        subject=_describe(webhook),
        explanation=f"{effect}, and the address is forgotten. You can add it again.",
        button="Remove the address",
        is_destructive=True,
        back="alerts",
    )


def _describe(webhook: Webhook) -> str:
    return f"{webhook.label}\n{alert_addresses.shown_address(webhook)}"
