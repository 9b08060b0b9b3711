"""Discord, Slack and Telegram posts in which an agent's text stays text and mentions nobody."""

import html
from collections.abc import Callable, Iterable
from typing import Any

Post = dict[str, Any]

_DISCORD_NO_PREVIEWS = 1 << 2


def units(text: str) -> int:
    """Return the length in UTF-16 code units, the strictest way to count characters."""
    return len(text.encode("utf-16-le")) // 2


def cut(text: str, most: int, escape: Callable[[str], str] = str) -> str:
    """Escape `text`, and put an ellipsis in place of whatever follows its first `most` units.

    No escape is cut in two.
    """
    pieces: list[str] = []
    for piece in map(escape, text):
        most -= units(piece)
        if most < 0:
            return "".join([*pieces, "…"])
        pieces.append(piece)
    return "".join(pieces)


def escape_discord_code(text: str) -> str:
    """Replace backticks, so that the text cannot end the code span or block that disarms it."""
    return text.replace("`", "\N{MODIFIER LETTER GRAVE ACCENT}")


def discord_post(content: str) -> Post:
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": _DISCORD_NO_PREVIEWS}


def telegram_post(pieces: Iterable[tuple[str, str | None]]) -> Post:
    """Join texts into a message. Give an agent's text with "code" or "pre", and ours with None.

    Even in plain text Telegram makes links, mentions and commands of words, except within those.
    """
    message, entities = "", []
    for text, kind in pieces:
        if kind and text:
            entities.append({"type": kind, "offset": units(message), "length": units(text)})
        message += text
    previews = {"is_disabled": True}
    return {"text": message, "entities": entities, "link_preview_options": previews}


def escape_slack(text: str) -> str:
    return html.escape(text, quote=False)


def slack_text_block(escaped: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "plain_text", "text": escaped, "emoji": False}}


def slack_post(notification: str, blocks: list[dict[str, Any]]) -> Post:
    return {
        "text": escape_slack(notification),
        "blocks": blocks,
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }
