"""The guard's exceptions."""

from a2a_comms.protocol.errors import A2AError, InvalidInput


class GuardError(A2AError):
    code = "GUARD_ERROR"


class BadPolicy(InvalidInput):
    code = "BAD_POLICY"


class NoSandbox(GuardError):
    """Nothing was run, because no sandbox could be started."""

    code = "NO_SANDBOX"


class NoReply(Exception):
    """A message gets no reply. The text says why, as a clause, and is for the owner alone."""

    def __init__(self, why: str, *, is_owners_choice: bool = False) -> None:
        super().__init__(why)
        self.is_owners_choice = is_owners_choice
