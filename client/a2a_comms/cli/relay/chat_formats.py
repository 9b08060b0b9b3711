"""An event as a Discord or Slack post, in which a peer's text stays text and mentions nobody."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from a2a_comms import safe_text
from a2a_comms.cli import ids
from a2a_comms.cli.views import events as view
from a2a_comms.protocol import chat
from a2a_comms.sdk.event_models import Event

_DISCORD_LENGTH = 2000
_SLACK_LENGTH = 3000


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
