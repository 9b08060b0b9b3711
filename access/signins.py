"""Signing people in and out. It needs PostgreSQL only, as the kill switch does."""

from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import check_password, make_password
from django.db.models import Q
from django.utils import timezone

from access.models import Operator, SignIn
from access.names import tidy
from access.operators import OPERATOR_NAME
from audit import trail
from audit.actions import Action
from audit.models import Entry
from core import encryption
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import acting_as, system_scope

_WRONG = "That name and password do not match."


def _as_actor(operator: Operator, visitor: Actor) -> Actor:
    return replace(
        visitor, kind=Kind.OPERATOR, name=operator.name, id=operator.id, is_admin=operator.is_admin
    )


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
    trail.record_refusal(
        visitor,
        Code.FORBIDDEN,
        action=Action.SIGN_IN_REFUSED,
        operator=operator.name if operator else None,
    )
    raise Refusal(Code.FORBIDDEN, _WRONG)


def recent_wrong_guesses(visitor: Actor, window: timedelta) -> int:
    """What the trail holds against this address: the count to fall back on without Redis."""
    with system_scope():
        return Entry.objects.filter(
            Q(address=visitor.address) if visitor.address else Q(address__isnull=True),
            action=Action.SIGN_IN_REFUSED,
            at__gt=timezone.now() - window,
        ).count()


def start(visitor: Actor, operator: Operator) -> str:
    """Sign in an operator who has just proved who they are. Gives the browser's token."""
    actor, token = _as_actor(operator, visitor), encryption.new_token()
    with acting_as(actor):
        # Under the row's lock, so that a password reset under way cannot miss this sign-in.
        unchanged = Operator.objects.filter(id=operator.id, password=operator.password)
        if not unchanged.select_for_update():
            raise Refusal(Code.FORBIDDEN, _WRONG)
        SignIn.objects.create(
            token_hash=encryption.token_hash(token),
            operator=operator,
            stage=SignIn.Stage.COMPLETE,
            expires_at=timezone.now() + timedelta(hours=settings.A2A_SIGN_IN_HOURS),
        )
        trail.record(actor, Action.OPERATOR_SIGNED_IN)
    return token


def resume(visitor: Actor, token: str) -> Actor | None:
    """The operator whose browser holds this token, if the sign-in still stands."""
    with system_scope():
        operator = Operator.objects.filter(
            signin__token_hash=encryption.token_hash(token),
            signin__expires_at__gt=timezone.now(),
            is_active=True,
        ).first()
    return _as_actor(operator, visitor) if operator else None


def end(actor: Actor, token: str) -> None:
    with acting_as(actor):
        SignIn.objects.filter(token_hash=encryption.token_hash(token)).delete()
        trail.record(actor, Action.OPERATOR_SIGNED_OUT)


def prune() -> None:
    with system_scope():
        SignIn.objects.filter(expires_at__lt=timezone.now()).delete()
