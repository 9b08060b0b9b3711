"""Checking passwords, and counting wrong guesses from what the audit trail holds of them."""

from datetime import timedelta

from django.contrib.auth.hashers import check_password, make_password
from django.db.models import Q
from django.utils import timezone

from access.models import Operator
from access.names import tidy
from access.operators import OPERATOR_NAME
from audit import trail
from audit.actions import Action
from audit.models import Entry
from core.actors import Actor
from core.refusals import Code, RateLimited, Refusal
from core.scopes import system_scope

WRONG_PASSWORD = "That name and password do not match."  # noqa: S105
# A code has six digits, so its guesses are limited for the operator, from whatever address.
WRONG_CODES, CODE_WINDOW = 5, timedelta(minutes=15)


def authenticate(visitor: Actor, name: str, password: str) -> Operator:
    """The operator with this name and password. A wrong guess is recorded."""
    operator = None
    if OPERATOR_NAME.fullmatch(name := tidy(name)):
        with system_scope():
            operator = Operator.objects.filter(name=name).first()
    if operator is None:
        make_password(password)  # an unknown name takes as long as a known one
    elif check_password(password, operator.password) and operator.is_active:
        return operator
    # An unknown name is left out: it is often a password typed into the wrong box.
    _record(visitor, Code.FORBIDDEN, operator, "password")
    raise Refusal(Code.FORBIDDEN, "That password is wrong." if visitor.id else WRONG_PASSWORD)


def wrong_code(visitor: Actor, operator: Operator) -> Refusal:
    # Under a code of its own, so that a flood of wrong passwords cannot keep it off the record.
    _record(visitor, Code.VALIDATION_ERROR, operator, "code")
    return Refusal(Code.FORBIDDEN, "That code is wrong, or was already used.")


def limit_codes(operator: Operator) -> None:
    guesses = _recent(CODE_WINDOW, Q(details__operator=operator.name, details__wrong="code"))
    if guesses >= WRONG_CODES:
        raise RateLimited("wrong codes in 15 minutes", WRONG_CODES, CODE_WINDOW.total_seconds() - 1)


def from_address(visitor: Actor, window: timedelta) -> int:
    """The count to fall back on without Redis."""
    return _recent(window, Q(address=visitor.address))


def _recent(window: timedelta, which: Q) -> int:
    with system_scope():
        since = timezone.now() - window
        return Entry.objects.filter(which, action=Action.SIGN_IN_REFUSED, at__gt=since).count()


def _record(visitor: Actor, code: Code, operator: Operator | None, wrong: str) -> None:
    name = operator.name if operator else None
    trail.record_refusal(visitor, code, action=Action.SIGN_IN_REFUSED, operator=name, wrong=wrong)
