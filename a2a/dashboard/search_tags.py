"""The tags of a search. The last one is remembered, so that a contract's page leads back to it."""

from urllib.parse import quote

from django import template
from django.http import HttpRequest, HttpResponse
from django.template import Context
from django.urls import reverse

from a2a.dashboard import text
from a2a.dashboard.pages import cookie_flags
from core.actors import Actor
from oversight.search.messages import Hit

COOKIE = "a2a_last_search"
_LONGEST = 3000  # Browsers drop a cookie of more than 4,096 bytes.
_SURELY_SHOWN = 500  # A timeline shows at least about this many characters of a message.

register = template.Library()
register.filter("visible", text.visible)


def remember(request: HttpRequest, actor: Actor, response: HttpResponse) -> None:
    address = request.get_full_path()
    address = address if len(address) <= _LONGEST else request.path
    # The salt keeps it from whoever signs in next in this browser.
    response.set_signed_cookie(COOKIE, address, salt=str(actor.own_id), **cookie_flags())


@register.filter
def far_match_url(hit: Hit) -> str:
    """Link to a match that a timeline may cut off, on the message's page. Browsers scroll to it."""
    if hit.excerpt.offset < _SURELY_SHOWN or not hit.excerpt.highlights:
        return ""
    start, end = hit.excerpt.highlights[0]
    words = quote(hit.excerpt.text[start:end], safe="").replace("-", "%2D")
    return f"{reverse('message', args=[hit.message.contract_id, hit.message.id])}#:~:text={words}"


@register.simple_tag(takes_context=True)
def last_search_url(context: Context) -> str:
    salt = str(context["actor"].own_id)
    return context["request"].get_signed_cookie(COOKIE, None, salt) or reverse("contracts")
