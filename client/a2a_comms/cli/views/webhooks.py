"""Webhooks and their deliveries."""

from collections.abc import Sequence

from a2a_comms.cli import ids, listing
from a2a_comms.cli.session import Session
from a2a_comms.sdk.models import Attempt, Delivery, Webhook
from a2a_comms.terminal import layout, output, wording

_SKIPPED = "skipped while the webhook was off"


def show_all(session: Session, webhooks: Sequence[Webhook]) -> None:
    raw = listing.list_json(webhooks)
    session.show(raw, map(_row, webhooks), lambda: layout.spaced(webhooks, _details))


def show_one(session: Session, webhook: Webhook) -> None:
    session.show(webhook.raw, [_row(webhook)], lambda: _details(webhook))
    if webhook.secret:
        session.hint("Store the secret now: it is not shown again.")


def show_deliveries(session: Session, raw: object, deliveries: Sequence[Delivery]) -> None:
    def for_people() -> None:
        headings = ["id", "status", "event", "created", "tries", "last result", "url"]
        rows = [
            (
                ids.short(each.id),
                layout.state(each.status),
                each.event,
                wording.relative(each.created_at),
                str(_tries(each)),
                last_result(each),
                each.url,
            )
            for each in deliveries
        ]
        layout.table(headings, rows, wrap=headings[-2:])

    session.show(raw, map(_delivery_row, deliveries), for_people)


def show_delivery(session: Session, delivery: Delivery) -> None:
    def for_people() -> None:
        due = delivery.next_attempt_at
        facts: dict[str, layout.Cell] = {
            "Id": delivery.id,
            "Status": layout.state(delivery.status),
            "Why": _SKIPPED if delivery.was_skipped else None,
            "Created": wording.exact(delivery.created_at),
        }
        first = _tries(delivery) - len(delivery.attempts) + 1
        for number, attempt in enumerate(delivery.attempts, first):
            line = f"{_result(attempt)}, {wording.relative(attempt.at)}\n{attempt.response or ''}"
            facts[f"Try {number}"] = line.strip()
        facts["Next try"] = wording.exact(due) if due else None
        layout.details(f"{delivery.event} to {delivery.url}", None, facts)

    session.show(delivery.raw, [_delivery_row(delivery)], for_people)


def last_result(delivery: Delivery) -> str | None:
    if delivery.was_skipped:
        return _SKIPPED
    return _result(delivery.attempts[-1]) if delivery.attempts else None


def _tries(delivery: Delivery) -> int:
    return delivery.attempts_made or len(delivery.attempts)


def _result(attempt: Attempt) -> str:
    outcome = str(attempt.status_code or attempt.error or "no answer").rstrip(".")
    return outcome if attempt.duration_ms is None else f"{outcome} ({attempt.duration_ms} ms)"


def _status(webhook: Webhook) -> str:
    return "active" if webhook.is_active else "disabled"


def _row(webhook: Webhook) -> list[object]:
    return [
        webhook.id,
        webhook.url,
        _status(webhook),
        webhook.events,
        webhook.failure_count,
        webhook.last_delivery_at,
        webhook.secret,
        webhook.health,
    ]


def _delivery_row(delivery: Delivery) -> list[object]:
    return [
        delivery.id,
        delivery.status,
        delivery.event,
        delivery.created_at,
        _tries(delivery),
        last_result(delivery),
        delivery.next_attempt_at,
        delivery.url,
    ]


def _details(webhook: Webhook) -> None:
    last, overlap_ends = webhook.last_delivery_at, webhook.previous_secret_expires_at
    health = layout.state(webhook.health, like="ok" if webhook.health == "working" else None)
    facts: dict[str, layout.Cell] = {
        "Id": webhook.id,
        "Status": layout.state(_status(webhook)),
        "Health": health if webhook.is_active else None,
        "Why": webhook.disabled_reason,
        "Events": ", ".join(webhook.events) or "none",
        "Last delivery": wording.exact(last) if last else "none yet",
        "Failures": str(webhook.failure_count or ""),
        "Old secret ends": wording.exact(overlap_ends) if overlap_ends else None,
    }
    advice = []
    if not webhook.is_active:
        advice.append("`a2a webhook set` with this URL switches it on again.")
    if webhook.needs_new_secret:
        advice.append(
            "Whoever holds the revoked key may know its secret: replace it with "
            "`a2a webhook rotate-secret --overlap-hours 0`."
        )
    layout.details(webhook.url, " ".join(advice), facts)
    if webhook.secret:
        # The secret is printed outside the table, which would fold it on a narrow screen.
        print()
        output.say(f"Secret: {webhook.secret}")
