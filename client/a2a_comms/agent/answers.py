"""What a handler gives back."""

from dataclasses import dataclass
from typing import NamedTuple

from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.endpoints.contracts import Content

#: A reply of these types only says how far the work is, so it answers nothing.
PROGRESS_TYPES = ("update", "status")


@dataclass(frozen=True)
class Reply:
    """The answer, which completes the task. Returning the bare content does the same."""

    content: Content


@dataclass(frozen=True)
class Question:
    """A question back to the caller, whose answer reaches the handler as the next request."""

    content: Content

    def __post_init__(self) -> None:
        if self.content is None:
            raise InvalidInput("A Question needs content.")


class Answer(NamedTuple):
    """How the loop settles one message. With no field set, it completes a task and says nothing."""

    content: Content | None = None
    message_type: str = "response"
    #: This is "failed" or "rejected" if the work was not done.
    state: str | None = None
    #: What the caller is told with that state, if there is no content or the platform refuses it.
    reason: str | None = None


# The reason is general, since an exception's text may hold anything.
FAILED = Answer(state="failed", reason="The agent failed to answer.")
