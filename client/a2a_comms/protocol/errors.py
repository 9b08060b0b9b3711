"""The base of all the client's errors, and the error for input that does not fit a format."""

from collections.abc import Iterator
from contextlib import contextmanager


class A2AError(Exception):
    """The base of all errors. Programs branch on the class or `code`; people read `message`."""

    code = "ERROR"
    #: Set when a write may have taken effect. Repeating the write with this key cannot double it.
    idempotency_key: str | None = None

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class InvalidInput(A2AError, ValueError):
    """An argument or a file cannot be used. Nothing was sent."""

    code = "INVALID_INPUT"


@contextmanager
def os_error_as(kind: type[A2AError], failure: str) -> Iterator[None]:
    """Turn an `OSError` into `kind`, with a message that is `failure` and the system's reason."""
    try:
        yield
    except OSError as error:
        raise kind(f"{failure}: {error.strerror}.") from None
