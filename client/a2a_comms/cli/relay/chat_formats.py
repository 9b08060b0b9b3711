"""An event as a Discord or Slack post, in which a peer's text stays text and mentions nobody."""

import html
from collections.abc import Callable, Mapping
from typing import NamedTuple

from a2a_comms import safe_text
from a2a_comms.cli import ids
from a2a_comms.cli.views import events as view
from a2a_comms.event_models import Event

_DISCORD_LENGTH = 2000
_DISCORD_NO_PREVIEWS = 1 << 2
_SLACK_LENGTH = 3000


class Service(NamedTuple):
    name: str
    post: Callable[[Event], dict[str, object]]
    seconds_between_posts: float
    query: Mapping[str, str]


def _discord(event: Event) -> dict[str, object]:
    # Nothing is markup inside a code block, and without a backtick nothing can end the block.
    text = _text(event).replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")
    frame = "```\n{}\n```"
    return {
        "content": frame.format(_fit(text, _DISCORD_LENGTH - len(frame))),
        "allowed_mentions": {"parse": []},
        "flags": _DISCORD_NO_PREVIEWS,
    }


def _slack(event: Event) -> dict[str, object]:
    text = _fit(_text(event), _SLACK_LENGTH, lambda each: html.escape(each, quote=False))
    return {
        "text": html.escape(_heading(event)),  # for notifications
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
        ],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _heading(event: Event) -> str:
    where = f" in {ids.short(event.contract_id)}" if event.contract_id else ""
    which = f" {ids.short(event.approval_id)}" if event.approval_id else ""
    return safe_text.one_line(event.event + where + which)


def _text(event: Event) -> str:
    """Every line but the first is behind a bar, so that none can pass for another event."""
    return "\n│ ".join([_heading(event), *safe_text.lines(view.summary(event))])


def _fit(text: str, room: int, escape: Callable[[str], str] = str) -> str:
    """Escape `text` and cut it to `room` UTF-16 units, the strictest way to count characters."""
    pieces: list[str] = []
    for piece in map(escape, text):
        room -= len(piece.encode("utf-16-le")) // 2
        if room < 1:
            return "".join([*pieces, "…"])
        pieces.append(piece)
    return "".join(pieces)


# Without `wait`, Discord reports success even for a post that it then drops.
DISCORD = Service("Discord", _discord, 0.5, {"wait": "true"})
SLACK = Service("Slack", _slack, 1.0, {})
