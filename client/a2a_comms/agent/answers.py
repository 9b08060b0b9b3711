"""What a handler gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.endpoints.contracts import Content
from a2a_comms.sdk.files import sources
from a2a_comms.sdk.files.sources import Attachment

#: A reply of these types only says how far the work is, so it answers nothing.
PROGRESS_TYPES = ("update", "status")


@dataclass(frozen=True)
class _Said:
    content: Content | None = None
    files: Sequence[Attachment] = ()

    def __post_init__(self) -> None:
        # The files are opened now, since they may lie in a folder that the handler then removes.
        object.__setattr__(self, "files", tuple(sources.opened(self.files)))


class Reply(_Said):
    """The answer, which completes the task. Returning the bare content does the same."""


class Question(_Said):
    """A question back to the caller, whose answer reaches the handler as the next request."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.content is None and not self.files:
            raise InvalidInput("A Question needs content.")


class Answer(NamedTuple):
    """How the loop settles one message. With no field set, it completes a task and says nothing."""

    content: Content | None = None
    message_type: str = "response"
    #: This is "failed" or "rejected" if the work was not done.
    state: str | None = None
    #: What the caller is told with that state, if there is no content or the platform refuses it.
    reason: str | None = None
    files: Sequence[Attachment] = ()
    extras: Mapping[str, Any] | None = None
    #: The loop stores any unsent usage here, so that it outlasts a restart as the answer does.
    usage: Mapping[str, Any] | None = None

    @property
    def is_message(self) -> bool:
        """Whether there is anything to send."""
        return self.content is not None or bool(self.files) or self.extras is not None


# The reason is general, since an exception's text may hold anything.
FAILED = Answer(state="failed", reason="The agent failed to answer.")
