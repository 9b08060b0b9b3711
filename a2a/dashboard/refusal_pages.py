"""A page that says why a form or a download was refused, and leads back to where it was offered."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.http import HttpResponseBase
from django.urls import reverse

from a2a.dashboard.pages import PageContext, View
from core.refusals import Code, Refusal


class WayBack(NamedTuple):
    label: str
    route: str
    arguments: tuple[str, ...]  # These are the view's arguments that the route takes.


TO_THE_CONTRACT = WayBack("Back to the contract", "contract", ("contract_id",))
TO_THE_MESSAGE = WayBack("Back to the message", "message", ("contract_id", "message_id"))
TO_THE_JOB = WayBack("Back to the job", "job", ("job_id",))


def explained(heading: str, way: WayBack) -> Callable[[View], View]:
    """Show the view's refusals under this heading. Use it inside `signed_in`.

    A refused poll reloads its page, so a form that polls its own address gives way to the reason.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def explaining(page: PageContext, /, **arguments: Any) -> HttpResponseBase:
            try:
                return view(page, **arguments)
            except Refusal as refusal:
                if page.is_poll:
                    raise
                page.record_refusal(refusal)
                back = reverse(way.route, args=[arguments[name] for name in way.arguments])
                link = None if refusal.code is Code.NOT_FOUND else (way.label, back)
                return page.render("refused", refusal, heading=heading, way_back=link)

        return explaining

    return decorate
