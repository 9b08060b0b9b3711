"""Operators' accounts, and the setup link that creates the first admin."""

import re
from dataclasses import replace
from datetime import timedelta
from uuid import UUID

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError
from django.db.models import Q, QuerySet
from django.utils import timezone

from access.models import Invitation, JoinLink, Operator, SetupLink, SignIn
from access.names import normalize
from access.one_time_links import Link
from access.operators import teams
from access.write_gate import require_admin, writing_as
from audit import trail
from audit.actions import Action
from core import encryption, locks
from core.actors import SYSTEM, Actor, Kind
from core.refusals import Code, Refusal, or_not_found, quoted
from core.scopes import acting_as, system_scope

OPERATOR_NAME = re.compile(r"\w[\w.@+-]{0,149}")
SETUP_LINK_LIFE = timedelta(hours=24)
_ADMINS = Q(is_admin=True, is_active=True)


def get(actor: Actor, name: str) -> Operator:
    operator = None
    if OPERATOR_NAME.fullmatch(normalize(name)):
        with acting_as(actor):
            operator = (
                Operator.objects.prefetch_related("teams").filter(name=normalize(name)).first()
            )
    return or_not_found(operator, f"There is no operator {quoted(name)}.")


def listing(actor: Actor) -> list[Operator]:
    with acting_as(actor):
        return list(Operator.objects.prefetch_related("teams").order_by("name"))


def add(
    actor: Actor, name: str, password: str, *, is_admin: bool, team_name: str | None = None
) -> Operator:
    """Add an operator. Without `team_name`, an admin joins the default team and a member none."""
    require_admin(actor, "add an operator")
    name = normalize(name)
    if not OPERATOR_NAME.fullmatch(name):
        message = "A name is up to 150 letters, digits and . @ + - _, with no spaces."
        raise Refusal(Code.VALIDATION_ERROR, message)
    hashed = _hash(password)
    with writing_as(actor):
        try:
            operator = Operator.objects.create(name=name, password=hashed, is_admin=is_admin)
        except IntegrityError:
            raise Refusal(Code.DUPLICATE, f"There is already an operator {name!r}.") from None
        trail.record(actor, Action.OPERATOR_ADDED, operator=name, is_admin=is_admin)
        if team_name or is_admin:
            teams.join(actor, team_name or teams.DEFAULT, operator)
        if is_admin:
            SetupLink.objects.all().delete()
    return operator


def set_active(actor: Actor, name: str, *, is_active: bool, version: str | None = None) -> Operator:
    """Enable or disable an operator. `version` is `last_disabling` as the admin's page had it."""
    action = Action.OPERATOR_ENABLED if is_active else Action.OPERATOR_DISABLED
    with writing_as(actor):
        require_admin(actor, "change an operator")
        operator = lock_with_admins(actor, name)
        if operator.is_active == is_active:
            return operator
        if not is_active:
            require_can_disable(actor, operator)
        if version is not None and _was_disabled_since(actor, operator, version):
            what = "disabled" if is_active else "disabled and enabled again"
            message = f"{operator.name} was {what} after you opened the page. Look again first."
            raise Refusal(Code.INVALID_STATE, message)
        change(actor, name, action, is_active=is_active)
        for links in (Invitation, JoinLink):
            links.objects.filter(issued_by=operator, issued_by__is_active=False).delete()
    return operator


def require_can_disable(actor: Actor, operator: Operator) -> None:
    if operator.id == actor.id:
        raise Refusal(Code.FORBIDDEN, "You cannot disable yourself. Ask another admin.")
    if not operator.is_active:
        raise Refusal(Code.INVALID_STATE, f"{operator.name} is disabled already.")


def last_disabling(actor: Actor, **matching: str) -> int:
    """Return a number that grows whenever an operator is disabled."""
    found = trail.latest(actor, 1, action=Action.OPERATOR_DISABLED, **matching)
    return found[0].id if found else 0


def _was_disabled_since(actor: Actor, operator: Operator, version: str) -> bool:
    seen = int(version) if re.fullmatch("[0-9]{1,19}", version) else 0
    return last_disabling(actor, details__operator=operator.name) > seen


def reset_password(actor: Actor, name: str, password: str) -> Operator:
    return change(actor, name, Action.OPERATOR_PASSWORD_RESET, password=_hash(password))


def change_own_password(actor: Actor, password: str, *, keeping: UUID) -> None:
    """Set a new password and end all sign-ins but `keeping`. The caller checks the old one."""
    hashed = _hash(password)
    with writing_as(actor):
        Operator.objects.filter(id=actor.own_id).update(password=hashed)
        SignIn.objects.filter(operator_id=actor.own_id).exclude(id=keeping).delete()
        trail.record(actor, Action.OPERATOR_PASSWORD_CHANGED)


def change(actor: Actor, name: str, action: Action, **columns: object) -> Operator:
    """Change an account, and sign it out everywhere."""
    with writing_as(actor):
        require_admin(actor, "change an operator")
        operator = get(actor, name)
        Operator.objects.filter(id=operator.id).update(**columns)
        SignIn.objects.filter(operator=operator).delete()
        trail.record(actor, action, operator=operator.name)
    return operator


def lock_with_admins(actor: Actor, name: str) -> Operator:
    """Lock an operator and every admin, so that two admins cannot each remove the other."""
    locked = locks.rows(Operator.objects.filter(_ADMINS | Q(id=get(actor, name).id)))
    admins = [each.id for each in locked if each.is_admin and each.is_active]
    if actor.kind is Kind.OPERATOR and actor.id not in admins:
        raise Refusal(Code.FORBIDDEN, "You are no longer an admin.")
    return get(actor, name)


def has_admin(besides: Operator | None = None) -> bool:
    with system_scope():
        return (
            Operator.objects.filter(_ADMINS)
            .exclude(id__in=[besides.id] if besides else [])
            .exists()
        )


def issue_setup_link() -> Link | None:
    """Replace the link that creates the first admin. Return None if there is an admin already."""
    with system_scope():
        if has_admin():
            return None
        link = Link.new("/setup", SETUP_LINK_LIFE)
        SetupLink.objects.all().delete()
        SetupLink.objects.create(token_hash=link.hash, expires_at=link.expires_at)
        trail.record(SYSTEM, Action.SETUP_LINK_ISSUED)
    return link


def setup_link_works(token: str) -> bool:
    with system_scope():
        return _setup_link(token).exists()


def add_first_admin(visitor: Actor, token: str, name: str, password: str) -> Operator:
    """Use up the setup link to add an admin. Of two who race for it, only one deletes its row."""
    with system_scope():
        if not _setup_link(token).delete()[0]:
            raise Refusal(Code.NOT_FOUND, "This link was used or has expired.")
        holder = replace(visitor, kind=Kind.SYSTEM, name="setup link", is_admin=True)
        return add(holder, name, password, is_admin=True)


def _setup_link(token: str) -> QuerySet[SetupLink]:
    return SetupLink.objects.filter(
        token_hash=encryption.token_hash(token), expires_at__gt=timezone.now()
    )


def _hash(password: str) -> str:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Refusal(Code.VALIDATION_ERROR, " ".join(error.messages)) from None
    return make_password(password)
