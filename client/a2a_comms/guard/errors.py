"""What the guard raises."""

from a2a_comms.protocol.errors import A2AError, InvalidInput


class GuardError(A2AError):
    code = "GUARD_ERROR"


class BadPolicy(InvalidInput):
    code = "BAD_POLICY"


class NoSandbox(GuardError):
    """Nothing was run, because it could not be contained."""

    code = "NO_SANDBOX"
