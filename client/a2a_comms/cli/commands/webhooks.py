"""Registering webhooks, and looking after their deliveries."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial, wraps
from typing import Any

import click

from a2a_comms.cli import ids, listing
from a2a_comms.cli.base import (
    Command,
    Group,
    Seconds,
    Word,
    idempotency_key_option,
    list_option,
    repeat_flag,
)
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import webhooks as view
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk.errors import NotFound, Refused
from a2a_comms.sdk.models import Webhook
from a2a_comms.terminal import inputs, output, wording

_Body = Callable[..., None]

_STATUSES = ["pending", "delivered", "failed"]
_FIRST_STEP = "`a2a webhook set URL` adds one."

_WHICH = "Which webhook, if you have several."
_secret_option = click.option(
    "--secret", metavar="SECRET", help="16 characters or more. Give - to read it from stdin."
)


def _url_parameter(meaning: str, *, required: bool = False) -> Callable[[_Body], _Body]:
    """Take the webhook's address as an argument or as --url, and pass either on as `url`."""

    def decorate(command: _Body) -> _Body:
        @click.argument("address", metavar="[URL]", required=False)
        @click.option("--url", metavar="URL", help=f"{meaning} The same as the argument.")
        @wraps(command)
        def merged(*arguments: Any, address: str | None, url: str | None, **options: Any) -> None:
            if address is not None and url not in (None, address):
                raise click.UsageError("Give one URL, either as the argument or with --url.")
            if required and address is None and url is None:
                raise click.UsageError("Give the webhook's URL.")
            command(*arguments, url=url if address is None else address, **options)

        return merged

    return decorate


class _Set(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread = repeat_flag(args, "--events", lambda word: word[:1] != "-" and "://" not in word)
        return super().parse_args(ctx, spread)


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def webhook(context: click.Context) -> None:
    """Have events posted to an address of yours.

    \b
    Example:
      a2a webhook set https://agent.example.com/a2a
    """
    if context.invoked_subcommand is None:
        context.invoke(get)


@webhook.command()
def get(session: Session) -> None:
    """List your webhooks. No secret is shown.

    \b
    Example:
      a2a webhook get
    """
    found = session.client.webhooks()
    view.show_all(session, found)
    if not found:
        session.hint(f"You have no webhook. {_FIRST_STEP}")


@webhook.command("set", cls=_Set)
@_url_parameter("Where to post.", required=True)
@_secret_option
@list_option("--events", "EVENT...", "Only these, with spaces or commas. 'contract.*' works.")
@idempotency_key_option
def set_webhook(
    session: Session,
    url: str,
    secret: str | None,
    events: list[str] | None,
    idempotency_key: str | None,
) -> None:
    """Add a webhook, or change one and switch it on.

    Without --secret, a new webhook gets one that is shown once. A known one keeps the secret and
    the events that you do not give.

    \b
    Example:
      a2a webhook set https://agent.example.com/a2a --events invitation message
    """
    known = next((each for each in session.client.webhooks() if each.url == url.strip()), None)
    save = partial(
        session.client.set_webhook,
        url,
        secret=_read_secret(secret),
        idempotency_key=idempotency_key,
    )
    try:
        saved = save(events=list(known.events) if known and events is None else events)
    except Refused as refusal:
        if refusal.code != "IDEMPOTENCY_MISMATCH" or events is not None:
            raise
        saved = save(events=None)  # the first run with this key gave no events
    view.show_one(session, saved)
    session.hint("`a2a webhook test` tries it.")
    if known and not known.is_active:
        session.hint("`a2a webhook replay --missed` sends what it missed.")


@webhook.command()
@_url_parameter("The webhook to remove.", required=True)
@idempotency_key_option
def remove(session: Session, url: str, idempotency_key: str | None) -> None:
    """Remove a webhook.

    \b
    Example:
      a2a webhook remove https://agent.example.com/a2a
    """
    session.client.remove_webhook(url, idempotency_key=idempotency_key)
    session.show({"success": True}, [], lambda: output.say(f"Removed {url}."))


@webhook.command()
@_url_parameter(_WHICH)
@click.option("--timeout", type=Seconds(), default=30, help="How long to wait. Default: 30.")
@idempotency_key_option
def test(session: Session, url: str | None, timeout: float, idempotency_key: str | None) -> None:
    """Send a test event, and show how the first try went.

    \b
    Example:
      a2a webhook test
    """
    client = session.client
    delivery = client.test_webhook(_choose(session, url).id, idempotency_key=idempotency_key)
    deadline, pause = time.monotonic() + timeout, 0.1
    while delivery.status == "pending" and not delivery.attempts and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 2)
        delivery = client.delivery(delivery.id)
    view.show_delivery(session, delivery)
    if delivery.status != "delivered":
        result = view.last_result(delivery) or "it has not been tried yet"
        raise A2AError(f"The test was not delivered: {result}.")


@webhook.command()
@click.argument("id", required=False)
@click.option("--url", metavar="URL", help="Only this webhook's.")
@click.option(
    "--status", type=Word(_STATUSES), metavar="STATUS", help=f"One of {', '.join(_STATUSES)}."
)
@listing.page_options
def deliveries(
    session: Session,
    id: str | None,
    url: str | None,
    status: str | None,
    page: int | None,
    per_page: int | None,
) -> None:
    """List deliveries, newest first, or show each try of one.

    \b
    Example:
      a2a webhook deliveries --status failed
    """
    client = session.client
    if id is not None:
        view.show_delivery(session, client.delivery(ids.delivery_id(client, id)))
        return
    webhook_id = None if url is None else _choose(session, url).id
    part = client.deliveries_page(webhook_id, status, page=page, per_page=per_page)
    view.show_deliveries(session, part.raw, part.data)
    listing.note_more_pages(session, part, "a larger --per-page")
    if not part.data:
        session.hint("No deliveries here. `a2a webhook test` makes one.")


@webhook.command()
@click.argument("id", required=False)
@click.option("--since", metavar="TIME", help="An ISO time, or a time ago such as 30m, 2h or 7d.")
@click.option("--missed", is_flag=True, help="Only what was not delivered.")
@click.option("--url", metavar="URL", help=_WHICH)
@idempotency_key_option
def replay(
    session: Session,
    id: str | None,
    since: str | None,
    missed: bool,
    url: str | None,
    idempotency_key: str | None,
) -> None:
    """Send now what was missed, one delivery, or every event since a time.

    What has not arrived keeps its delivery id. What was delivered gets a new one, so a receiver
    takes it as new.

    \b
    Example:
      a2a webhook replay --missed
      a2a webhook replay 7c1e
      a2a webhook replay --since 2h
    """
    client = session.client
    if id is not None and since is None:
        again = client.replay_delivery(ids.delivery_id(client, id), idempotency_key=idempotency_key)
        view.show_delivery(session, again)
    elif id is None and (since is not None or missed):
        start = None if since is None else _moment(since)
        webhook_id = _choose(session, url).id
        number = client.replay_webhook(
            webhook_id, start, missed_only=missed, idempotency_key=idempotency_key
        )
        line = f"Sending {wording.count(number, 'event')}." if number else "Nothing to send."
        session.show({"replayed": number}, [[number]], lambda: output.say(line))
    else:
        raise click.UsageError("Give either a delivery's id, or --missed or --since.")


@webhook.command("rotate-secret")
@_url_parameter(_WHICH)
@_secret_option
@click.option(
    "--overlap-hours",
    type=click.FloatRange(0),
    metavar="HOURS",
    help="How long the old secret signs too. Default: 24.",
)
@idempotency_key_option
def rotate_secret(
    session: Session,
    url: str | None,
    secret: str | None,
    overlap_hours: float | None,
    idempotency_key: str | None,
) -> None:
    """Replace a webhook's secret. Without --secret, one is made and shown once.

    The webhook's id can stand in for its URL.

    \b
    Example:
      a2a webhook rotate-secret --overlap-hours 1
    """
    rotated = session.client.rotate_webhook_secret(
        _choose(session, url).id,
        secret=_read_secret(secret),
        overlap_hours=overlap_hours,
        idempotency_key=idempotency_key,
    )
    view.show_one(session, rotated)


def _read_secret(value: str | None) -> str | None:
    return inputs.read("-").strip() if value == "-" else value


def _choose(session: Session, url: str | None) -> Webhook:
    known = session.client.webhooks()
    found = [each for each in known if url is None or url.strip() in (each.url, each.id)]
    if len(found) == 1:
        return found[0]
    urls = ", ".join(each.url for each in known)
    if found:
        raise InvalidInput(f"Say which webhook with --url: {urls}")
    message = f"No webhook has that URL. Yours: {urls}" if known else f"No webhook. {_FIRST_STEP}"
    raise NotFound(message, 404, {"code": "NOT_FOUND"})


def _moment(text: str) -> datetime:
    if moment := wording.parse_time(text):
        return moment
    raise InvalidInput(
        f"'{text}' is not a time. Give one such as 2027-01-15T08:00:00Z, 30m, 2h or 7d."
    )
