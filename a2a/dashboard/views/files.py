"""A message's file, as a download or as the image of its preview."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from a2a.dashboard import previews
from a2a.dashboard.pages import GET, PageContext, signed_in
from a2a.dashboard.refusal_pages import TO_THE_MESSAGE, explained
from a2a.http import downloads
from a2a.http.pages import ReplyResponse, origin
from contracts.files import storage
from contracts.models import File
from core.refusals import or_not_found
from oversight import timelines


@signed_in(GET)
@explained("The file was not downloaded", TO_THE_MESSAGE)
def download(page: PageContext, contract_id: UUID, message_id: UUID, number: int) -> HttpResponse:
    file, name = timelines.file(page.actor, contract_id, message_id, number)
    return _stream(page.request, file, name)


@signed_in(GET)
@explained("The image cannot be shown", TO_THE_MESSAGE)
def image(page: PageContext, contract_id: UUID, message_id: UUID, number: int) -> HttpResponse:
    file, name = timelines.file(page.actor, contract_id, message_id, number, is_preview=True)
    found = or_not_found(previews.image_in(file), "This file has no image to show.")
    response = _stream(page.request, file, name)
    # No browser runs anything in the four types that can be found, whatever else the bytes hold.
    response["Content-Type"] = found.media_type
    response["Content-Disposition"] = response["Content-Disposition"].replace(
        "attachment", "inline", 1
    )
    return response


def _stream(request: HttpRequest, file: File, name: str) -> HttpResponse:
    opening = previews.STORE_THREADS.submit(downloads.reply, file, origin(request), name)
    try:
        return ReplyResponse(opening.result(previews.WAIT_SECONDS))
    except TimeoutError:
        opening.cancel()
        raise storage.unavailable("The store of files is slow. Try again shortly.") from None
