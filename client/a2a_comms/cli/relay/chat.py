"""Posts events to Discord or Slack within their rate limits. The URL is a secret, never shown."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import httpx

from a2a_comms import safe_text
from a2a_comms.cli import ids
from a2a_comms.cli.relay.errors import EventFailed, OutputBroken, OutputDown
from a2a_comms.cli.views import events as view
from a2a_comms.protocol import address, chat
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.models import Event
from a2a_comms.sdk.transport import responses, retries
from a2a_comms.sdk.transport.connection import open_pool

_DISCORD_LENGTH = 2000
_SLACK_LENGTH = 3000
_TIMEOUT = 10
_MAX_SLEEP_SECONDS = 3
_UNSTATED_LIMIT_SECONDS = 5


class Service(NamedTuple):
    name: str
    post: Callable[[Event], chat.Post]
    seconds_between_posts: float
    query: Mapping[str, str]


def _discord(event: Event) -> chat.Post:
    frame = "```\n{}\n```"
    text = chat.cut(_text(event), _DISCORD_LENGTH - len(frame) - 1, chat.escape_discord_code)
    return chat.discord_post(frame.format(text))


def _slack(event: Event) -> chat.Post:
    text = chat.cut(_text(event), _SLACK_LENGTH - 1, chat.escape_slack)
    return chat.slack_post(_heading(event), [chat.slack_text_block(text)])


def _heading(event: Event) -> str:
    where = f" in {ids.short(event.contract_id)}" if event.contract_id else ""
    which = f" {ids.short(event.approval_id)}" if event.approval_id else ""
    return safe_text.one_line(event.event + where + which)


def _text(event: Event) -> str:
    """Return the post's text. Later lines start with a bar, so none can pass for another event."""
    return "\n│ ".join([_heading(event), *safe_text.lines(view.summary(event))])


# Without `wait`, Discord reports success even for a post that it then drops.
DISCORD = Service("Discord", _discord, 0.5, {"wait": "true"})
SLACK = Service("Slack", _slack, 1.0, {})


class Chat:
    def __init__(self, service: Service, url: str) -> None:
        self._service = service
        self._url = _checked(url, service.name).copy_merge_params(service.query)
        self._http = open_pool(httpx.Client, httpx.HTTPTransport, str(self._url))
        self._not_before = 0.0

    def __call__(self, event: Event) -> None:
        name = self._service.name
        early = self._not_before - time.monotonic()
        if early > _MAX_SLEEP_SECONDS:
            raise OutputDown(f"{name}'s rate limit is used up.", early)
        time.sleep(max(early, 0))
        try:
            response = self._http.post(self._url, json=self._service.post(event), timeout=_TIMEOUT)
        except httpx.RequestError as error:
            raise OutputDown(f"Cannot reach {name} ({type(error).__name__}).") from None

        rest = max(self._service.seconds_between_posts, _requested_pause(response))
        self._not_before = time.monotonic() + rest
        status = response.status_code
        if status == 429:
            raise OutputDown(f"{name}'s rate limit is used up.", rest)
        if status == 408 or retries.is_transient_status(status):
            raise OutputDown(f"{name} answered {status}.", rest)
        if status in (400, 413):
            raise EventFailed(f"{name} refused the post with {status}.")
        if not response.is_success:
            raise OutputBroken(f"{name} answered {status}. Check that its webhook URL is current.")


def _checked(text: str, name: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text.strip())
        if not address.is_exposed(address.origin(f"{url.scheme}://{url.netloc.decode()}")):
            return url
    raise InvalidInput(f"The {name} webhook URL must look like https://HOST/PATH.")


def _requested_pause(response: httpx.Response) -> float:
    if (asked := responses.retry_after(response.headers)) is not None:
        return asked
    with suppress(KeyError, TypeError, ValueError):
        if response.status_code == 429:
            return _finite(response.json()["retry_after"])
        if response.headers["x-ratelimit-remaining"] == "0":
            return _finite(response.headers["x-ratelimit-reset-after"])
    return _UNSTATED_LIMIT_SECONDS if response.status_code == 429 else 0


def _finite(value: str | float) -> float:
    if not math.isfinite(seconds := float(value)):
        raise ValueError(value)
    return seconds
