"""One contract's conversation, and what a person can do to it."""

from uuid import UUID

from django.http import HttpResponse, HttpResponseBase
from django.urls import reverse

from a2a.dashboard import exports, previews
from a2a.dashboard.forms.timelines import TimelineQuery, UpdatesQuery
from a2a.dashboard.pages import GET, GET_OR_POST, PageContext, signed_in
from a2a.dashboard.refusal_pages import TO_THE_CONTRACT, TO_THE_MESSAGE, explained
from contracts import lifecycle, queries
from contracts.messages import redaction, transcripts
from oversight import conversations, task_summaries, timelines


@signed_in(GET)
def show(page: PageContext, contract_id: UUID) -> HttpResponse:
    task_summaries.apply_due(page.actor)
    query = page.read(TimelineQuery)
    last_turn = timelines.page_end_for(query["turn"]) if query["turn"] else query["until"]
    segment = timelines.page(page.actor, contract_id, last_turn)
    is_latest = segment.turns.stop > segment.contract.current_turns
    return page.render(
        "contracts/show",
        segment=segment,
        contract=segment.contract,
        previews=previews.in_timeline(page.actor, segment.items),
        tasks=task_summaries.of_contract(page.actor, contract_id),
        neighbours=conversations.neighbours(page.actor, segment.contract),
        chosen_turn=min(query["turn"], segment.contract.current_turns),
        is_past_the_end=query["turn"] > segment.contract.current_turns,
        is_latest=is_latest,
        next_page=segment.turns.stop - 1 + timelines.TURNS_PER_PAGE,
        poll_url=reverse("contract-updates", args=[contract_id]),
    )


@signed_in(GET)
def updates(page: PageContext, contract_id: UUID) -> HttpResponse:
    query = page.read(UpdatesQuery)
    known_approvals, is_latest = query.pop("approval"), not query.pop("earlier")
    position = timelines.Position(**query)
    task_summaries.apply_due(page.actor)
    read = timelines.updates if is_latest else timelines.unchanged
    segment = read(page.actor, contract_id, position)
    if segment.end.redactions != position.redactions and page.is_poll:
        # Reload the page, since the redacted content may be on the screen.
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})
    tasks = task_summaries.of_contract(page.actor, contract_id, known_approvals)
    return page.render(
        "contracts/updates",
        segment=segment,
        contract=segment.contract,
        tasks=tasks,
        is_latest=is_latest,
        neighbours=conversations.neighbours(page.actor, segment.contract),
        previews=previews.in_timeline(page.actor, segment.items),
    )


@signed_in(GET)
def message(page: PageContext, contract_id: UUID, message_id: UUID) -> HttpResponse:
    task_summaries.apply_due(page.actor)
    # A poll gets none of the content, so it is not on record as a reading.
    read = queries.message if page.is_poll else timelines.message
    found = read(page.actor, contract_id, message_id)
    summary = task_summaries.one(page.actor, found.task_id)
    return page.render_live(
        "contracts/message_updates" if page.is_poll else "contracts/message",
        message=found,
        contract=found.contract,
        summary=summary,
        previews={} if page.is_poll else previews.on_own_page(page.actor, found),
    )


@signed_in(["GET"])
@explained("The transcript was not downloaded", TO_THE_CONTRACT)
def transcript(page: PageContext, contract_id: UUID) -> HttpResponseBase:
    pieces = transcripts.export(page.actor, contract_id)
    return exports.download(pieces, "application/json", f"transcript-{contract_id}.json")


@signed_in(GET_OR_POST)
@explained("This message cannot be redacted", TO_THE_MESSAGE)
def redact(page: PageContext, contract_id: UUID, message_id: UUID) -> HttpResponse:
    found = queries.message(page.actor, contract_id, message_id)
    redaction.check(page.actor, found)
    warning = redaction.shared_files_warning(page.actor, message_id)
    return page.confirm(
        lambda values: redaction.redact(page.actor, contract_id, message_id, values["reason"]),
        done=f"The content is erased, and every party was told. {warning}".strip(),
        heading=f"Redact turn {found.turn_number}, by {found.sender.name}?",
        explanation=(
            "Its content and files are erased for good. Your name and reason stay in their place, "
            "for every party to read, so do not repeat the secret. The other parties may have read "
            "it already or passed its files on, and backups still hold it: replace the secret too. "
            f"{warning}"
        ).strip(),
        reason="required",
        button="Erase the content",
        is_destructive=True,
        back=reverse("message", args=[contract_id, message_id]),
        poll_url=page.request.path,
    )


@signed_in(GET_OR_POST)
@explained("There is nothing to close", TO_THE_CONTRACT)
def close(page: PageContext, contract_id: UUID) -> HttpResponse:
    contract = queries.contract(page.actor, contract_id)
    lifecycle.require_open(contract)
    explanation = "It ends for good, and every party is told your name and your reason."
    if contract.continues_id or conversations.neighbours(page.actor, contract).latest_open:
        explanation += " Any other open contract of its conversation ends with it."
    return page.confirm(
        lambda values: lifecycle.stop(page.actor, contract_id, values["reason"]),
        done="The contract has ended, and its parties were told.",
        heading="Close this contract?",
        subject=contract.title,
        explanation=explanation,
        reason="required",
        button="Close the contract",
        is_destructive=True,
        back=reverse("contract", args=[contract_id]),
        poll_url=page.request.path,
    )
