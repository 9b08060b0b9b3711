"""The guard's exceptions."""

from collections.abc import Sequence
from typing import TypeVar

from a2a_comms.protocol.errors import A2AError, InvalidInput

T = TypeVar("T")


class GuardError(A2AError):
    code = "GUARD_ERROR"


class BadPolicy(InvalidInput):
    code = "BAD_POLICY"


class NoSandbox(GuardError):
    """Nothing was run, because no sandbox could be started."""

    code = "NO_SANDBOX"


class NoReply(Exception):
    """A message gets no reply. The text says why, as a clause, and is for the owner alone."""

    def __init__(
        self, why: str, *, is_owners_choice: bool = False, for_caller: str | None = None
    ) -> None:
        """`for_caller` replaces the general reason, where the caller itself can mend the cause."""
        super().__init__(why)
        self.is_owners_choice, self.for_caller = is_owners_choice, for_caller


class BadFiles(Exception):
    """Files cannot come into a run, or leave it. The text says why, as a sentence."""


def only_match(found: Sequence[T], noun: str, id: str, advice: str) -> T:
    """Return the one thing whose id starts with `id`, or raise if `found` has none or several."""
    if len(found) != 1:
        how = f"More than one {noun} starts with" if found else f"There is no {noun}"
        raise GuardError(f"{how} '{id}'. {advice}")
    return found[0]
