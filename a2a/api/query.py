"""Reading a query string. An empty value counts as absent."""

import re
from collections.abc import Sequence

from django.core.exceptions import TooManyFieldsSent
from django.http import HttpRequest, QueryDict

from core.pages import Paging
from core.refusals import Code, Refusal, quoted
from core.serializers import refuse_near_miss

MOST_PER_PAGE = 100
_LARGEST = 2**31 - 1


def word(request: HttpRequest, name: str) -> str:
    return text(request, name).lower()


def text(request: HttpRequest, name: str) -> str:
    return _parsed(request).get(name, "").strip()


def refuse_near_misses(request: HttpRequest, known: Sequence[str]) -> None:
    refuse_near_miss(_parsed(request), known, "query parameter")


def _parsed(request: HttpRequest) -> QueryDict:
    try:
        return request.GET
    except TooManyFieldsSent:
        raise Refusal(Code.VALIDATION_ERROR, "The query has too many parameters.") from None


def whole(
    request: HttpRequest, name: str, default: int, lowest: int, highest: int = _LARGEST
) -> int:
    """A number outside the bounds is moved to the nearest one."""
    value = word(request, name) or str(default)
    if not re.fullmatch(r"[-+]?[0-9]{1,100}", value):
        raise Refusal(Code.VALIDATION_ERROR, f"{name} must be a whole number, not {quoted(value)}.")
    return min(max(int(value), lowest), highest)


def choice(request: HttpRequest, name: str, choices: Sequence[str]) -> str:
    value = word(request, name)
    if value and value not in choices:
        message = f"{name} must be one of {', '.join(choices)}, not {quoted(value)}."
        raise Refusal(Code.VALIDATION_ERROR, message)
    return value


def bounded(request: HttpRequest, name: str, default: int, lowest: int, highest: int) -> int:
    """A number outside the bounds is refused."""
    value = word(request, name) or str(default)
    if not (re.fullmatch(r"[0-9]{1,100}", value) and lowest <= int(value) <= highest):
        message = f"{name} must be a whole number from {lowest} to {highest}, not {quoted(value)}."
        raise Refusal(Code.VALIDATION_ERROR, message)
    return int(value)


def id_prefix(request: HttpRequest) -> str:
    digits = word(request, "id_prefix").replace("-", "")
    if not re.fullmatch(r"[0-9a-f]{0,32}", digits):
        raise Refusal(Code.VALIDATION_ERROR, "id_prefix must be the start of a UUID.")
    return digits


def paging(request: HttpRequest) -> Paging:
    usual = Paging()
    return Paging(
        page=whole(request, "page", usual.page, 1),
        per_page=whole(request, "per_page", usual.per_page, 1, MOST_PER_PAGE),
    )
