"""The limit on wrong passwords and codes from one address."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from redis import RedisError

from a2a.http import throttle
from a2a.http.pages import origin
from access.operators.passwords import WrongGuess
from audit import refusals
from core.refusals import Code, RateLimited

WINDOW = timedelta(minutes=5)


@contextmanager
def limit_guesses(request: HttpRequest) -> Iterator[None]:
    """Refuse an address that is over the limit. Count a wrong guess inside the block."""
    visitor = origin(request).visitor
    limit, seconds = settings.A2A_WRONG_PASSWORDS, int(WINDOW.total_seconds())
    try:
        wait = throttle.seconds_to_wait(visitor, "guess", limit, seconds=seconds, count=False)
    except RedisError:
        # Count in the audit trail instead, so that an admin can still reach the kill switch.
        wait = seconds if refusals.wrong_guesses(visitor, WINDOW) >= limit else None
    if wait is not None:
        refusals.record(visitor, Code.RATE_LIMITED, path=request.path)
        raise RateLimited("wrong guesses in five minutes", limit, wait)
    try:
        yield
    except WrongGuess:
        with suppress(RedisError):
            throttle.seconds_to_wait(visitor, "guess", limit, seconds=seconds)
        raise
