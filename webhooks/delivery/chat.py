"""An alert as a Discord or Slack post, in which an agent's words stay text and mention nobody."""

import html
from collections.abc import Mapping
from itertools import chain
from typing import Any

from a2a_comms import safe_text
from webhooks.delivery.alert_queue import ORDERED_KINDS

# Five lines of this length, with their links, fit Discord's 2,000 characters.
MOST_LINES, LONGEST_LINE = 5, 200
_DISCORD_NO_PREVIEWS = 1 << 2


def discord(data: Mapping[str, Any]) -> dict[str, Any]:
    # Nothing is markup or a link inside a code span, and without a backtick nothing can end it.
    lines = [
        f"`{text.replace('`', chr(0x2CB))}`" + (f"\n{url}" if url else "")
        for text, url in _lines(data)
    ]
    return {
        "username": "A2A Comms",
        "content": "\n".join(lines),
        "allowed_mentions": {"parse": []},
        "flags": _DISCORD_NO_PREVIEWS,
    }


def slack(data: Mapping[str, Any]) -> dict[str, Any]:
    lines, blocks = [(html.escape(text, quote=False), url) for text, url in _lines(data)], []
    for text, url in lines:
        words: dict[str, Any] = {"type": "plain_text", "text": text, "emoji": False}
        blocks.append({"type": "section", "text": words})
        if url:
            link = {"type": "mrkdwn", "text": f"<{html.escape(url)}|Open in the dashboard>"}
            blocks.append({"type": "section", "text": link})
    return {
        "text": html.escape(_headline(data), quote=False),  # for the notification
        "blocks": blocks,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _headline(data: Mapping[str, Any]) -> str:
    """Of changes of state it is the newest, since an earlier one is no longer true."""
    for kind in ORDERED_KINDS:
        if changes := [each for each in data.get("alerts", ()) if each["kind"] == kind]:
            return _short(changes[-1]["text"])
    return _lines(data)[0][0]


def _lines(data: Mapping[str, Any]) -> list[tuple[str, str | None]]:
    if "alerts" not in data:
        return [(data["message"], None)]
    alerts = data["alerts"]
    # Of each kind of change of state, the newest two are shown, so that the last one is true.
    changes = [[each for each in alerts if each["kind"] == kind][-2:] for kind in ORDERED_KINDS]
    others = [each for each in alerts if each["kind"] not in ORDERED_KINDS]
    shown = [*chain(*changes), *others][:MOST_LINES]
    lines = [(_short(each["text"]), each["url"]) for each in shown]
    if rest := len(alerts) - len(shown):
        lines.append((f"And {rest} more.", data["url"]))
    return [*lines]


def _short(text: str) -> str:
    """Cut by UTF-16 units, the strictest way to count characters."""
    units = safe_text.one_line(text).encode("utf-16-le")
    kept = units[: 2 * LONGEST_LINE]
    return kept.decode("utf-16-le", errors="ignore") + ("…" if kept != units else "")
