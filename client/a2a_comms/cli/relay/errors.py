"""The three ways in which an output fails, each of which is handled differently."""

from a2a_comms.protocol.errors import A2AError


class OutputFailed(A2AError):
    code = "OUTPUT_FAILED"


class EventFailed(OutputFailed):
    """This event may be the cause, so it gets only a few tries."""


class OutputDown(OutputFailed):
    """No event would get through just now, so the tries are not counted."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class OutputBroken(OutputFailed):
    """No event will get through until a person acts. Going on would set them all aside."""
