"""The guard's exceptions."""

from a2a_comms.protocol.errors import A2AError, InvalidInput


class GuardError(A2AError):
    code = "GUARD_ERROR"


class BadPolicy(InvalidInput):
    code = "BAD_POLICY"


class NoSandbox(GuardError):
    """Nothing was run, because no sandbox could be started."""

    code = "NO_SANDBOX"
