"""An agent's webhooks: adding one, its secret, its deliveries, tests and replays."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard import forms
from a2a.dashboard.forms.agents import NewSecret, NewWebhook, Replay
from a2a.dashboard.pages import GET, GET_OR_POST, POST, PageContext, signed_in
from a2a.dashboard.views.keys import changeable, seen_version
from a2a_comms.terminal.wording import count
from access import agents
from access.write_gate import current_freeze
from oversight import agent_summaries
from webhooks import subscriptions
from webhooks.delivery import deliveries, replays
from webhooks.models import Webhook

PER_PAGE = 20


@signed_in(GET)
def show(page: PageContext, name: str, webhook_id: UUID) -> HttpResponse:
    agent = agents.get_managed(page.actor, name)
    webhook, found = deliveries.of_webhook(page.actor, name, webhook_id, page.cursor(), PER_PAGE)
    return page.render_live(
        "webhooks/show",
        agent=agent,
        webhook=webhook,
        events=subscriptions.events_sent(webhook),
        found=found,
        deliveries=agent_summaries.with_contract_titles(page.actor, found.rows),
    )


@signed_in(GET_OR_POST)
def add(page: PageContext, name: str) -> HttpResponse:
    agent = changeable(page, name)
    subscriptions.require_room(page.actor, agent)

    def submit(values: forms.Values) -> HttpResponse:
        return _show_secret(page, name, *subscriptions.add(page.actor, name, values))

    return page.form("webhooks/new", NewWebhook, submit, agent=agent)


@signed_in(GET_OR_POST)
def replace_secret(page: PageContext, name: str, webhook_id: UUID) -> HttpResponse:
    changeable(page, name)
    webhook = subscriptions.find(page.actor, name, webhook_id)

    def submit(values: forms.Values) -> HttpResponse:
        fields = {} if values["overlap"] else {"overlap_hours": 0}
        made = subscriptions.rotate_secret(page.actor, name, webhook_id, fields, values["version"])
        return _show_secret(page, name, *made)

    return page.form(
        "webhooks/new_secret",
        NewSecret,
        submit,
        initial={"overlap": not webhook.needs_new_secret},
        webhook=webhook,
        version=webhook.version,
        back=_webhook_url(name, webhook_id),
    )


@signed_in(POST)
def test(page: PageContext, name: str, webhook_id: UUID) -> HttpResponse:
    deliveries.test(page.actor, name, webhook_id)
    return page.redirect(_queued("A test"), _webhook_url(name, webhook_id))


@signed_in(POST)
def replay(page: PageContext, name: str, delivery_id: UUID) -> HttpResponse:
    again = replays.one(page.actor, name, delivery_id)
    return page.redirect(_queued("The event"), _webhook_url(name, again.webhook_id))


@signed_in(GET_OR_POST)
def replay_since(page: PageContext, name: str, webhook_id: UUID) -> HttpResponse:
    webhook, back = subscriptions.find(page.actor, name, webhook_id), _webhook_url(name, webhook_id)
    deliveries.require_on(webhook)

    def submit(values: forms.Values) -> HttpResponse:
        fields = values | {"since": values["since"] or None}
        number = replays.since(page.actor, name, webhook_id, fields)
        notice = _queued(count(number, "event"), number) if number else "There is nothing to send."
        return page.redirect(notice, back)

    return page.form(
        "webhooks/replay",
        Replay,
        submit,
        webhook=webhook,
        back=back,
        first_miss=replays.first_miss(page.actor, webhook),
    )


@signed_in(POST)
def switch_on(page: PageContext, name: str, webhook_id: UUID) -> HttpResponse:
    subscriptions.switch_on(page.actor, name, webhook_id, page.read(forms.Confirmation)["version"])
    return page.redirect("It is on again. Replay what it missed.", _webhook_url(name, webhook_id))


@signed_in(GET_OR_POST)
def remove(page: PageContext, name: str, webhook_id: UUID) -> HttpResponse:
    webhook = subscriptions.find(page.actor, name, webhook_id)

    def submit(values: forms.Values) -> HttpResponse:
        subscriptions.remove(page.actor, name, {"url": webhook.url}, seen_version(page))
        return page.redirect("The webhook is removed.", reverse("agent", args=[name]))

    return page.confirm(
        submit,
        heading="Remove this webhook?",
        subject=webhook.url,
        explanation="Nothing more is sent to it. The agent's feed still has every event.",
        version=webhook.version,
        button="Remove the webhook",
        is_destructive=True,
        back=_webhook_url(name, webhook_id),
    )


def _show_secret(
    page: PageContext, name: str, webhook: Webhook, secret: str | None
) -> HttpResponse:
    back = _webhook_url(name, webhook.id)
    return page.render("webhooks/secret", webhook=webhook, secret=secret, back=back)


def _webhook_url(name: str, webhook_id: UUID) -> str:
    return reverse("webhook", args=[name, webhook_id])


def _queued(what: str, number: int = 1) -> str:
    state = "queued until the kill switch is off" if current_freeze() else "being sent"
    return f"{what} {'is' if number == 1 else 'are'} {state}."
