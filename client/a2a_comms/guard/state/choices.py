"""The answers that a request can get, for every place in which the owner is asked."""

import string
from typing import NamedTuple

from a2a_comms.guard.state.requests import Request, Status


class Choice(NamedTuple):
    key: str
    label: str
    status: Status
    always: bool = False
    #: The answer to a question.
    words: str | None = None


def choices_of(request: Request) -> list[Choice]:
    """List the possible answers. Deny is first, since a stray Enter picks a menu's first line."""
    if request.is_question:
        # An option is chosen by a letter, since a number may well be the answer itself.
        lettered = zip(string.ascii_lowercase, request.options, strict=False)
        options = [Choice(key, each, Status.APPROVED, words=each) for key, each in lettered]
        return [Choice("-", "Decline to answer", Status.DENIED), *options]
    no = Choice("n", "Deny", Status.DENIED)
    if not request.grant:
        return [no, Choice("y", "Allow once", Status.APPROVED)]
    access = f"{request.mode} access to {request.path}"
    return [
        no,
        Choice("p", "Deny, and point to the playground", Status.PLAYGROUND),
        Choice("y", f"Allow {access} for this session", Status.APPROVED),
        Choice("a", f"Always allow {access}", Status.APPROVED, always=True),
    ]


def own_words(typed: str) -> Choice | None:
    return Choice("", "", Status.APPROVED, words=typed) if typed else None
