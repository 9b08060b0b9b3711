"""The filters and tags that every template has."""

import json
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import template
from django.template import Context
from django.template.defaultfilters import stringfilter
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from a2a.dashboard import content, json_html, previews, states, text, timeline_lines, waterfall
from a2a_comms.terminal import revocation, wording
from access.models import Agent
from contracts.jobs import trees
from contracts.models import Contract, Message, Task
from oversight.jobs import listings

register = template.Library()
register.filter("plain", stringfilter(text.plain))
register.filter("render_text", content.of_text)
register.filter("size", wording.size)
register.filter("ending_lines", revocation.lines)
register.filter("timeline_line", timeline_lines.describe)
register.filter("duration", waterfall.duration)
register.filter("spent_limit", listings.spent_limit)

_FIELD_LABELS = {
    "url": "address",
    "since": "start",
    "until": "end",
    "display_name": "shown name",
    "max_contracts": "limit of open contracts",
    "expires_in_days": "number of days",
    "requests_per_minute": "limit of requests",
    "proposals_per_hour": "limit of proposals",
    "messages_per_hour": "limit of messages",
}
_SECTIONS = {"new-agent": "agents", "my-agents": "agents", "search": "contracts"}
_HYPHENATED = re.compile(r"(?<![^ ])[a-z0-9_]++-[a-z0-9_-]++,?(?![^ ])")
_UNITS = ((86_400, "day"), (3_600, "hour"), (60, "minute"))
_SMALLEST_AMOUNT = Decimal("0.0001")


@register.filter
def shown(words: object) -> SafeString:
    """Show untrusted text safely. Use it for all that an agent, a receiver or a person wrote."""
    return format_html("<bdi>{}</bdi>", text.visible("" if words is None else str(words)))


@register.filter
def names_whole(words: str) -> SafeString:
    """Like `shown`, for a sentence that names agents. No line breaks at a hyphen in a name."""
    kept = _HYPHENATED.sub(r'<span class="whole-word">\g<0></span>', text.visible(words))
    return format_html("<bdi>{}</bdi>", SafeString(kept))


@register.filter
def sentence(problem: object) -> str:
    """Reword a refusal that starts with a field's name: "url must" becomes "The address must"."""
    field, space, rest = str(problem).partition(" ")
    if field.isidentifier() and field.islower() and rest.startswith(("must", "cannot", "is l")):
        return f"The {_FIELD_LABELS.get(field) or field.replace('_', ' ')} {rest}"
    return field + space + rest


@register.filter
def section(path: str) -> str:
    first = path.split("/")[1]
    return _SECTIONS.get(first, first)


@register.filter
def pending_invitees(contract: Contract) -> list[str]:
    return [each.agent.name for each in contract.participants.all() if each.status == "pending"]


@register.filter
def short_id(value: object) -> str:
    return str(value)[:8]


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def money(amount: Decimal) -> str:
    """Show an amount with two to four decimals. One that would round to nothing shows as less."""
    if 0 < amount < _SMALLEST_AMOUNT:
        return f"<{_SMALLEST_AMOUNT}"
    return f"{amount:,.4f}".removesuffix("0").removesuffix("0")


@register.filter
def conversation_url(task: Task | trees.Row) -> str:
    """Return the address of a task's first request, in the middle of a page of its timeline."""
    page, turn = reverse("contract", args=[task.contract_id]), task.first_turn
    return f"{page}?turn={turn}#turn-{turn}" if turn else page


@register.filter
def render_json(value: str | dict[str, Any], limit: int | None = None) -> json_html.RenderedJson:
    """Render JSON text, or an audit entry's details, as HTML."""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return json_html.render(value, limit or len(value))


@register.filter
def render_content(stored: str, limit: int | None = None) -> content.Content:
    """Render a message's content or a question's details, with any text as Markdown."""
    return content.of_json(stored, limit or len(stored))


@register.filter
def long_text(message: Message, found: previews.Previews) -> content.Content | None:
    """Render the text that travelled as a file in place of the message's content."""
    preview = found.get(previews.long_text_of(message) or "")
    if not (preview and preview.text):
        return None
    return content.of_text(preview.words, is_truncated=preview.text.is_truncated)


@register.filter
def files(message: Message, found: previews.Previews | None = None) -> list[dict[str, Any]]:
    """List the files with their numbers. No preview repeats another, or the message's own text."""
    unused = dict(found or {})
    own_text = previews.long_text_of(message) if unused else None
    if own_text and own_text in unused and unused[own_text].text:
        del unused[own_text]
    return [
        {**file, "number": number, "preview": unused.pop(file["sha256"], None)}
        for number, file in enumerate(previews.files_of(message), 1)
    ]


@register.filter
def when(moment: datetime) -> SafeString:
    """Show a relative time. dashboard.js keeps it current, and shows the exact time on a tap."""
    seconds = (moment - timezone.now()).total_seconds()
    words = "in under a minute" if seconds > 0 else "just now"
    for size, unit in _UNITS:
        if abs(seconds) >= size:
            span = wording.count(round(abs(seconds) / size), unit)
            words = f"in {span}" if seconds > 0 else f"{span} ago"
            break
    exact = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    stamp = moment.isoformat(timespec="milliseconds")
    return format_html('<time datetime="{}" title="{}">{}</time>', stamp, exact, words)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#i-{}"/></svg>', name)


@register.filter
def state(name: str) -> SafeString:
    (tone, shape), word = states.style(name), name.replace("_", " ").capitalize()
    return format_html('<span class="state {}">{}{}</span>', tone, icon(shape), word)


@register.simple_tag(takes_context=True)
def can_manage(context: Context, agent: Agent) -> bool:
    return context["actor"].is_admin or agent.team_id in context["own_teams"]


@register.simple_tag(takes_context=True)
def agent_link(context: Context, agent: Agent) -> SafeString:
    """Show the agent's name, as a link if the viewer may open its page."""
    if not can_manage(context, agent):
        return format_html('<span class="name">{}</span>', agent.name)
    page = reverse("agent", args=[agent.name])
    return format_html('<a class="name" href="{}">{}</a>', page, agent.name)


@register.simple_tag
def copyable(value: object, label: object = None) -> SafeString:
    return format_html(
        '<button type="button" class="copy" data-copy="{0}" title="Copy {0}"><code>{1}</code>{2}'
        "</button>",
        value,
        label or value,
        icon("copy"),
    )
