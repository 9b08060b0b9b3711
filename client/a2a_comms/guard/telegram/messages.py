"""How a request and a notice look in the chat. All that an agent wrote is set as code."""

from datetime import UTC, datetime

from a2a_comms import safe_text
from a2a_comms.guard.state.chat_queue import Notice
from a2a_comms.guard.state.choices import Choice, choices_of
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.protocol import chat
from a2a_comms.terminal import wording

# With the guard's own lines, a part and a reason stay within a message's 4,096 characters.
_PART_UNITS, _REASON_UNITS = 3000, 600
_MAX_PARTS = 15
_ENDINGS = {
    Status.DENIED: "Denied.",
    Status.PLAYGROUND: "Denied.",
    Status.EXPIRED: "Expired, which is a no.",
    Status.WITHDRAWN: "Withdrawn, since it is no longer needed.",
}


def of_notice(notice: Notice, text: str) -> chat.Post:
    post = chat.telegram_post([(chat.cut(text, _PART_UNITS), "code")])
    return post | {"disable_notification": bool(notice.is_silent)}


def of_request(request: Request) -> list[chat.Post]:
    """Return the messages that show it. The last has the buttons, or says how it has ended."""
    parts, is_whole = _parts(request.summary)
    posts = []
    for number, part in enumerate(parts, 1):
        heading = f"{'Question' if request.is_question else 'Request'} {request.id}"
        heading += f", part {number} of {len(parts)}" if len(parts) > 1 else ""
        pieces = [(heading, "bold"), ("\n", None), (part, "pre")]
        if number == len(parts):
            reason = chat.cut(safe_text.one_line(request.reason), _REASON_UNITS)
            pieces += [("\n", None), (reason, "code"), ("\n", None), *_footer(request, is_whole)]
        posts.append(chat.telegram_post(pieces) | {"disable_notification": number > 1})
    rows = [
        [{"text": safe_text.one_line(each.label), "callback_data": data}]
        for data, each in buttons(request).items()
    ]
    posts[-1]["reply_markup"] = {"inline_keyboard": rows}
    return posts


def buttons(request: Request) -> dict[str, Choice]:
    """Map each button's data to its answer. What the chat does not show whole gets no yes."""
    if request.status != Status.OPEN:
        return {}
    can_allow = not request.is_local_only and _parts(request.summary)[1]
    offered = [e for e in choices_of(request) if can_allow or e.status != Status.APPROVED]
    return {f"{request.id}:{each.key}": each for each in offered}


def ending(request: Request) -> str:
    if request.was_approved:
        return "Answered." if request.is_question else "Allowed, once."
    return _ENDINGS[Status(request.status)]


def _footer(request: Request, is_whole: bool) -> list[tuple[str, str | None]]:
    if request.status != Status.OPEN:
        return [(ending(request), "bold")]
    expiry = f"It expires {wording.relative(datetime.fromtimestamp(request.expires_at, UTC))}."
    if request.is_local_only or not is_whole:
        why = "A chat cannot grant this." if request.is_local_only else "This is only its start."
        advice = f"{expiry} {why} To allow it, run on the guard's machine: "
        return [(advice, None), (f"a2a guard approve {request.id}", "code")]
    return [(f"Reply to this message to answer. {expiry}" if request.is_question else expiry, None)]


def _parts(summary: str) -> tuple[list[str], bool]:
    """Split a text to fit messages, and tell whether that is all of it. If not, one part stays."""
    parts: list[str] = []
    rest = safe_text.visible(summary[: _PART_UNITS * _MAX_PARTS + 1])
    while rest and len(parts) < _MAX_PARTS:
        # A character that the cut would divide is left for the next part.
        part = rest.encode("utf-16-le")[: 2 * _PART_UNITS].decode("utf-16-le", "ignore")
        parts.append(part)
        rest = rest[len(part) :]
    return (parts[:1] if rest else parts) or [""], not rest
