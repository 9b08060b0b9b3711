"""The feed's and the webhooks' endpoints as values, like those in `calls`."""

import math
from collections.abc import Iterable
from datetime import datetime

from a2a_comms.calls import Call, given, read_many, read_one, read_page, segment, word_query, words
from a2a_comms.errors import InvalidInput
from a2a_comms.event_models import Delivery, EventPage, Webhook
from a2a_comms.models import Page

_ROOT = "/agents/me/webhook"


def events(after: int | str | None, wait: float, limit: int | None) -> Call[EventPage]:
    if not 0 <= wait < math.inf:
        raise InvalidInput("wait is a number of seconds, 0 or more.")
    seconds = math.ceil(wait)
    query = word_query({"after": after, "wait": seconds or None, "limit": limit})
    return Call("GET", "/events", read_one(EventPage), query=query, held_for=seconds)


def webhooks() -> Call[list[Webhook]]:
    return Call("GET", _ROOT, read_many(Webhook))


def set_webhook(url: str, secret: str | None, events: Iterable[str] | None) -> Call[Webhook]:
    body = given(url=url.strip(), secret=secret, events=words(events))
    return Call("POST", _ROOT, read_one(Webhook), body=body)


def remove_webhook(url: str) -> Call[None]:
    return Call("DELETE", _ROOT, lambda answer: None, body={"url": url.strip()})


def test_webhook(id: str) -> Call[Delivery]:
    return Call("POST", f"{_webhook(id)}/test", read_one(Delivery))


def rotate_secret(id: str, secret: str | None, overlap_hours: float | None) -> Call[Webhook]:
    body = given(secret=secret, overlap_hours=overlap_hours)
    return Call("POST", f"{_webhook(id)}/rotate-secret", read_one(Webhook), body=body)


def replay_since(id: str, since: datetime | None, missed_only: bool | None) -> Call[int]:
    start = since and (since if since.tzinfo else since.astimezone()).isoformat()
    body = given(since=start, missed_only=missed_only)
    path = f"{_webhook(id)}/replay"
    return Call("POST", path, lambda answer: int(answer.body["replayed"]), body=body)


def deliveries(**filters: str | int | None) -> Call[Page[Delivery]]:
    return Call("GET", f"{_ROOT}/deliveries", read_page(Delivery), query=word_query(filters))


def delivery(id: str) -> Call[Delivery]:
    return Call("GET", _delivery(id), read_one(Delivery))


def replay_delivery(id: str) -> Call[Delivery]:
    return Call("POST", f"{_delivery(id)}/replay", read_one(Delivery))


def _webhook(id: str) -> str:
    return f"{_ROOT}/{segment(id, 'webhook id')}"


def _delivery(id: str) -> str:
    return f"{_ROOT}/deliveries/{segment(id, 'delivery id')}"
