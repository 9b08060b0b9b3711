"""Checking passwords, and recording wrong guesses."""

from typing import Any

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


class WrongGuess(Refusal):
    """A password or a code that was checked and is wrong. No other refusal counts as a guess."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.FORBIDDEN, message)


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
    record_refusal(visitor, operator, Code.FORBIDDEN, wrong="password")
    raise WrongGuess("That password is wrong." if visitor.id else WRONG_PASSWORD)


def record_refusal(visitor: Actor, operator: Operator | None, code: Code, **details: Any) -> None:
    """Record a refused sign-in. While Redis is down, those that are FORBIDDEN count as guesses."""
    name = operator.name if operator else None
    refusals.record(visitor, code, action=Action.SIGN_IN_REFUSED, operator=name, **details)
