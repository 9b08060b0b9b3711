"""One of an agent's webhooks: its deliveries and their attempts, tests and replays."""

from uuid import UUID

from django.http import HttpResponse
from django.urls import reverse

from a2a.dashboard.visits import ACT, FORM, LOOK, Visit, signed_in
from a2a_comms.terminal.wording import count
from access import agents
from access.write_gate import current_freeze
from webhooks import subscriptions
from webhooks.delivery import deliveries, replays

PER_PAGE = 20


@signed_in(LOOK)
def show(visit: Visit, name: str, webhook_id: UUID) -> HttpResponse:
    agent = agents.get_managed(visit.actor, name)
    webhook, found = deliveries.of_webhook(visit.actor, name, webhook_id, visit.cursor(), PER_PAGE)
    return visit.live_page("webhooks/show", agent=agent, webhook=webhook, found=found)


@signed_in(ACT)
def test(visit: Visit, name: str, webhook_id: UUID) -> HttpResponse:
    deliveries.test(visit.actor, name, webhook_id)
    return visit.done(_queued("A test"), _page(name, webhook_id))


@signed_in(ACT)
def replay(visit: Visit, name: str, delivery_id: UUID) -> HttpResponse:
    again = replays.one(visit.actor, name, delivery_id)
    return visit.done(_queued("The event"), _page(name, again.webhook_id))


@signed_in(FORM)
def replay_since(visit: Visit, name: str, webhook_id: UUID) -> HttpResponse:
    webhook, back = subscriptions.find(visit.actor, name, webhook_id), _page(name, webhook_id)

    def act() -> HttpResponse:
        since, missed_only = visit.typed("since") or None, bool(visit.typed("missed_only"))
        fields = {"since": since, "missed_only": missed_only}
        number = replays.since(visit.actor, name, webhook_id, fields)
        notice = _queued(count(number, "event"), number) if number else "There is nothing to send."
        return visit.done(notice, back)

    return visit.form(
        "webhooks/replay",
        act,
        webhook=webhook,
        back=back,
        first_miss=replays.first_miss(visit.actor, webhook),
        typed=visit.request.POST or {"missed_only": "on"},
    )


@signed_in(ACT)
def switch_on(visit: Visit, name: str, webhook_id: UUID) -> HttpResponse:
    subscriptions.switch_on(visit.actor, name, webhook_id, visit.typed("version"))
    return visit.done("It is on again. Replay what it missed.", _page(name, webhook_id))


@signed_in(FORM)
def remove(visit: Visit, name: str, webhook_id: UUID) -> HttpResponse:
    webhook = subscriptions.find(visit.actor, name, webhook_id)

    def act() -> HttpResponse:
        subscriptions.remove(visit.actor, name, {"url": webhook.url})
        return visit.done("The webhook is removed.", reverse("agent", args=[name]))

    return visit.confirm(
        act,
        heading="Remove this webhook?",
        subject=webhook.url,
        explanation="Nothing more is sent to it. The agent's feed still has every event.",
        button="Remove the webhook",
        is_grave=True,
        back=_page(name, webhook_id),
    )


def _page(name: str, webhook_id: UUID) -> str:
    return reverse("webhook", args=[name, webhook_id])


def _queued(what: str, number: int = 1) -> str:
    state = "queued until the kill switch is off" if current_freeze() else "being sent"
    return f"{what} {'is' if number == 1 else 'are'} {state}."
