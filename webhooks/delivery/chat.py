"""An alert as a chat post or an email, in which an agent's words stay text and mention nobody."""

import html
from collections.abc import Mapping
from itertools import chain
from typing import Any

from django.conf import settings

from a2a_comms import safe_text
from a2a_comms.protocol import chat
from webhooks.delivery.alert_queue import ORDERED_KINDS

# Five lines of this length, with their links, fit Discord's 2,000 characters, and Telegram's 4,096.
MAX_LINES, MAX_LINE_LENGTH = 5, 200
MAX_EMAIL_LINES = 50


def discord(data: Mapping[str, Any]) -> dict[str, Any]:
    lines = [
        f"`{chat.escape_discord_code(text)}`" + (f"\n{url}" if url else "")
        for text, url in _lines(data)
    ]
    return {"username": "A2A Comms", **chat.discord_post("\n".join(lines))}


def slack(data: Mapping[str, Any]) -> dict[str, Any]:
    blocks = []
    for text, url in _lines(data):
        blocks.append(chat.slack_text_block(chat.escape_slack(text)))
        if url:
            link = {"type": "mrkdwn", "text": f"<{html.escape(url)}|Open in the dashboard>"}
            blocks.append({"type": "section", "text": link})
    return chat.slack_post(_headline(data), blocks)


def telegram(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters of `sendMessage`, without the chat."""
    pieces: list[tuple[str, str | None]] = []
    for text, url in _lines(data):
        pieces += [(text, "code"), (f"\n{url}" if url else "", None), ("\n\n", None)]
    return chat.telegram_post(pieces[:-1])


def email(data: Mapping[str, Any]) -> tuple[str, str]:
    """Return the subject and the body."""
    # A mail program would decode what follows "=?" in a header, into any characters at all.
    subject = f"[A2A Comms] {_headline(data)}".replace("=?", "= ?")
    if more := len(data.get("alerts", ())[1:]):
        subject += f" (and {more} more)"
    body = "".join(_paragraph(text, url) for text, url in _lines(data, MAX_EMAIL_LINES))
    return subject, f"{body}-- \nChange where alerts go: {settings.A2A_PUBLIC_URL}/alerts\n"


def _paragraph(text: str, url: str | None) -> str:
    return f"{text}\n{url}\n\n" if url else f"{text}\n\n"


def _headline(data: Mapping[str, Any]) -> str:
    """Return the notification's text: the newest change of state, or else the first line."""
    for kind in ORDERED_KINDS:
        if changes := [each for each in data.get("alerts", ()) if each["kind"] == kind]:
            return _short(changes[-1]["text"])
    return _lines(data)[0][0]


def _lines(data: Mapping[str, Any], most: int = MAX_LINES) -> list[tuple[str, str | None]]:
    if "alerts" not in data:
        return [(data["message"], None)]
    alerts = data["alerts"]
    # The newest two changes of each state are shown, so that the last one shown is still true.
    changes = [[each for each in alerts if each["kind"] == kind][-2:] for kind in ORDERED_KINDS]
    others = [each for each in alerts if each["kind"] not in ORDERED_KINDS]
    shown = [*chain(*changes), *others][:most]
    lines: list[tuple[str, str | None]] = [(_short(each["text"]), each["url"]) for each in shown]
    if rest := len(alerts) - len(shown):
        lines.append((f"And {rest} more.", data["url"]))
    return lines


def _short(text: str) -> str:
    return chat.cut(safe_text.one_line(text), MAX_LINE_LENGTH)
