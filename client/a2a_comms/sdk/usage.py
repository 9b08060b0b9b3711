"""Turns the numbers that a program gives for usage and budgets into what the platform takes."""

from collections.abc import Mapping
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from a2a_comms.protocol.errors import InvalidInput

#: An amount of the instance's currency.
Cost = Decimal | float | str

MAX_TOKENS = 10**12
MAX_COST = Decimal(10**9)
_SMALLEST_COST = Decimal("1e-18")
#: Sums of costs use this, since a program may have lowered the precision of its own context.
EXACT = Context(prec=40)


def as_tokens(value: object, name: str = "tokens") -> int:
    """`1200.0` and `"1200"` count as whole numbers too."""
    try:
        tokens = Decimal(str(value))
        if 0 <= tokens <= MAX_TOKENS and tokens == tokens.to_integral_value():
            return int(tokens)
    except InvalidOperation:
        pass
    raise InvalidInput(f"{name} is a whole number from 0 to {MAX_TOKENS:,}, not {value!r}.")


def as_cost(value: object, name: str = "cost") -> Decimal:
    """A float counts as the number that it prints as, so that 0.1 is a tenth."""
    try:
        cost = Decimal(str(value))
        if 0 <= cost <= MAX_COST:
            return cost.copy_abs().quantize(_SMALLEST_COST, context=EXACT)
    except InvalidOperation:
        pass
    raise InvalidInput(f"{name} is a number from 0 to {MAX_COST:,}, not {value!r}.")


def cost_text(cost: Decimal) -> str:
    """Return plain digits, with no exponent and no zeros at the end of the fraction."""
    return f"{cost.normalize(EXACT):f}"


def usage_body(usage: Mapping[str, Any] | None) -> dict[str, object] | None:
    return _body(usage, "usage", "tokens", "cost")


def budget_body(budget: Mapping[str, Any] | None) -> dict[str, object] | None:
    return _body(budget, "budget", "max_tokens", "max_cost")


def _body(
    given: Mapping[str, Any] | None, name: str, tokens: str, cost: str
) -> dict[str, object] | None:
    """Members that are None are left out. The platform judges those that this does not know."""
    if given is not None and not isinstance(given, Mapping):
        raise InvalidInput(f"{name} is a dict, such as {{'{tokens}': 1000}}, not {given!r}.")
    body = {key: value for key, value in (given or {}).items() if value is not None}
    if tokens in body:
        body[tokens] = as_tokens(body[tokens], tokens)
    if cost in body:
        body[cost] = cost_text(as_cost(body[cost], cost))
    return body or None
