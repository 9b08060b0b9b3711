"""Finding contracts and messages."""

from typing import Any

from django.http import HttpResponse

from a2a.dashboard import search_tags
from a2a.dashboard.forms.search import CAUSES, ContractFilter, MessageSearch
from a2a.dashboard.pages import GET, PageContext, signed_in
from contracts import queries
from core.refusals import Refusal
from oversight.search import contracts, lexemes, messages


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    form = ContractFilter.of(page.request)
    context: dict[str, Any] = {"form": form, "states": contracts.STATES, "causes": CAUSES}
    try:
        found = contracts.search(page.actor, form.wanted(), page.cursor())
    except Refusal as refusal:
        return page.render("search/contracts", refusal, **context)
    return _render(page, "search/contracts", found=found, **context)


@signed_in(GET)
def in_messages(page: PageContext) -> HttpResponse:
    form = MessageSearch.of(page.request)
    try:
        asked = form.arguments()
        found = messages.search(page.actor, **asked)
    except Refusal as refusal:
        return page.render("search/messages", refusal, form=form)
    return _render(
        page,
        "search/messages",
        form=form,
        found=found,
        contract=asked["contract_id"] and queries.contract(page.actor, asked["contract_id"]),
        wider_search=lexemes.as_prefixes(asked["q"]),
    )


def _render(page: PageContext, template: str, **context: Any) -> HttpResponse:
    response = page.render_live(template, **context)
    if not page.is_poll:
        search_tags.remember(page.request, page.actor, response)
    return response
