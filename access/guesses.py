"""Checking passwords, and counting wrong guesses from what the audit trail holds of them."""

from datetime import timedelta

from django.contrib.auth.hashers import check_password, make_password
from django.utils import timezone

from access.models import Operator
from access.names import tidy
from access.operators import OPERATOR_NAME
from audit import trail
from audit.actions import Action
from audit.models import Entry
from core.actors import Actor
from core.refusals import Code, Refusal
from core.scopes import system_scope

WRONG_PASSWORD = "That name and password do not match."  # noqa: S105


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
    _record(visitor, operator, "password")
    raise Refusal(Code.FORBIDDEN, "That password is wrong." if visitor.id else WRONG_PASSWORD)


def wrong_code(visitor: Actor, operator: Operator) -> Refusal:
    _record(visitor, operator, "code")
    return Refusal(Code.FORBIDDEN, "That code is wrong, or was already used.")


def from_address(visitor: Actor, window: timedelta) -> int:
    """The count to fall back on without Redis."""
    with system_scope():
        return Entry.objects.filter(
            address=visitor.address, action=Action.SIGN_IN_REFUSED, at__gt=timezone.now() - window
        ).count()


def _record(visitor: Actor, operator: Operator | None, wrong: str) -> None:
    name = operator.name if operator else None
    trail.record_refusal(
        visitor, Code.FORBIDDEN, action=Action.SIGN_IN_REFUSED, operator=name, wrong=wrong
    )
