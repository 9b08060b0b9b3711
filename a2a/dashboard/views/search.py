"""Finding contracts and messages."""

from django.http import HttpResponse

from a2a.dashboard import forms
from a2a.dashboard.forms.search import ContractFilter
from a2a.dashboard.pages import GET, PageContext, signed_in
from core.refusals import Refusal
from oversight import listings


@signed_in(GET)
def listing(page: PageContext) -> HttpResponse:
    form = ContractFilter.of(page.request)
    context: forms.Values = {"form": form, "states": listings.STATES}
    try:
        found = listings.contracts(page.actor, form.read(), page.cursor())
    except Refusal as refusal:
        return page.render("contracts/list", refusal, **context)
    return page.render_live("contracts/list", found=found, **context)
