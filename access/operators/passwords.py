"""Checking passwords, and recording wrong guesses."""

from django.contrib.auth.hashers import check_password, make_password

from access.models import Operator
from access.names import normalize
from access.operators.accounts import OPERATOR_NAME
from audit import refusals
from audit.actions import Action
from core.actors import Actor
from core.refusals import Code, Refusal
from core.scopes import system_scope

WRONG_PASSWORD = "That name and password do not match."  # noqa: S105


def authenticate(visitor: Actor, name: str, password: str) -> Operator:
    """Return the operator with this name and password. A wrong guess is recorded."""
    operator = None
    if OPERATOR_NAME.fullmatch(name := normalize(name)):
        with system_scope():
            operator = Operator.objects.filter(name=name).first()
    if operator is None:
        make_password(password)  # Hashing makes an unknown name take as long as a known one.
    elif check_password(password, operator.password) and operator.is_active:
        return operator
    # An unknown name is not recorded, since it is often a password typed into the wrong box.
    _record(visitor, operator, "password")
    raise Refusal(Code.FORBIDDEN, "That password is wrong." if visitor.id else WRONG_PASSWORD)


def wrong_code(visitor: Actor, operator: Operator) -> Refusal:
    _record(visitor, operator, "code")
    return Refusal(Code.FORBIDDEN, "That code is wrong, or was already used.")


def _record(visitor: Actor, operator: Operator | None, wrong: str) -> None:
    name = operator.name if operator else None
    refusals.record(
        visitor, Code.FORBIDDEN, action=Action.SIGN_IN_REFUSED, operator=name, wrong=wrong
    )
