"""The list of contracts, and one contract's conversation."""

from uuid import UUID

from django.http import HttpResponse, HttpResponseBase
from django.urls import reverse

from a2a.api import query
from a2a.dashboard import exports
from a2a.dashboard.visits import FORM, LOOK, Visit, signed_in
from contracts import lifecycle, queries
from contracts.messages import redaction, transcripts
from contracts.models import Status
from core.paging import CursorPage
from core.refusals import Refusal
from oversight import listings, timelines
from oversight.timelines import Place

STATES = (listings.OPEN_STATES, *Status.values)


class _Query(query.Query):
    status = query.Choice(STATES, default="")
    until = query.Clamped(0, default=0)
    place = query.Clamped(0, 2**62, default=0)


@signed_in(LOOK)
def listing(visit: Visit) -> HttpResponse:
    try:
        wanted = listings.ContractFilter(
            status=_Query().read({"status": visit.typed("status")})["status"],
            agent=visit.typed("agent"),
            search=visit.typed("q")[:200],
        )
        found = listings.contracts(visit.actor, wanted, visit.cursor())
    except Refusal as refusal:
        return visit.page("contracts/list", refusal, states=STATES, found=CursorPage([], None))
    is_filtered = wanted != listings.ContractFilter()
    return visit.live_page("contracts/list", states=STATES, found=found, is_filtered=is_filtered)


@signed_in(LOOK)
def show(visit: Visit, contract_id: UUID) -> HttpResponse:
    last_turn = _Query().read({"until": visit.typed("until")})["until"]
    stretch = timelines.page(visit.actor, contract_id, last_turn)
    is_latest = stretch.turns.stop > stretch.contract.current_turns
    return visit.page(
        "contracts/show",
        stretch=stretch,
        contract=stretch.contract,
        is_latest=is_latest,
        next_page=stretch.turns.stop - 1 + timelines.TURNS_A_PAGE,
        poll_url=is_latest and reverse("contract-news", args=[contract_id]),
    )


@signed_in(LOOK)
def news(visit: Visit, contract_id: UUID) -> HttpResponse:
    after = Place(*(_Query().read({"place": visit.typed(name)})["place"] for name in Place._fields))
    stretch = timelines.news(visit.actor, contract_id, after)
    if stretch.has_redaction and visit.is_poll:
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})  # it may be on the screen
    return visit.page("contracts/news", stretch=stretch, contract=stretch.contract)


@signed_in(LOOK)
def message(visit: Visit, contract_id: UUID, message_id: UUID) -> HttpResponse:
    found = timelines.message(visit.actor, contract_id, message_id)
    return visit.page("contracts/message", message=found, contract=found.contract)


@signed_in(["GET"])
def transcript(visit: Visit, contract_id: UUID) -> HttpResponseBase:
    pieces = transcripts.export(visit.actor, contract_id)
    return exports.download(pieces, "application/json", f"transcript-{contract_id}.json")


@signed_in(FORM)
def redact(visit: Visit, contract_id: UUID, message_id: UUID) -> HttpResponse:
    found = queries.message(visit.actor, contract_id, message_id)
    back = reverse("message", args=[contract_id, message_id])

    def act() -> HttpResponse:
        redaction.redact(visit.actor, contract_id, message_id, visit.typed("reason"))
        return visit.done("The content is erased, and every party was told.", back)

    return visit.confirm(
        act,
        heading=f"Redact turn {found.turn_number}, by {found.sender.name}?",
        explanation=(
            "Its content is erased for good. Your name and reason stay in its place, for every "
            "party to read, so do not repeat the secret. The other parties may have read it "
            "already, and backups still hold it: replace the secret too."
        ),
        reason="required",
        button="Erase the content",
        is_grave=True,
        back=back,
    )


@signed_in(FORM)
def close(visit: Visit, contract_id: UUID) -> HttpResponse:
    contract = queries.contract(visit.actor, contract_id)
    back = reverse("contract", args=[contract_id])

    def act() -> HttpResponse:
        lifecycle.stop(visit.actor, contract_id, visit.typed("reason"))
        return visit.done("The contract has ended, and its parties were told.", back)

    return visit.confirm(
        act,
        heading="Close this contract?",
        subject=contract.title,
        explanation="It ends for good, and every party is told your name and your reason.",
        reason="required",
        button="Close the contract",
        is_grave=True,
        back=back,
    )
