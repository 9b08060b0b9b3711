"""Changing what an operator may do: their role, and their teams."""

from collections.abc import Collection

from access.models import Invitation, JoinLink, Operator
from access.names import normalize
from access.operators import accounts, sign_ins, teams
from access.write_gate import require_admin, require_unchanged, writing_as
from audit import trail
from audit.actions import Action
from core.actors import Actor
from core.refusals import Code, Refusal, quoted


def version_of(operator: Operator) -> str:
    """Return a value that changes with the role and the teams. `accounts.get` has read those."""
    return " ".join(["admin" if operator.is_admin else "member", *sorted(_team_names(operator))])


def describe(operator: Operator) -> str:
    role, names = "an admin" if operator.is_admin else "a member", sorted(_team_names(operator))
    if names:
        return f"{operator.name} is {role}, in {', '.join(names)}."
    consequence = "" if operator.is_admin else ", and so sees no agents"
    return f"{operator.name} is {role}, in no team{consequence}."


def assign(
    actor: Actor,
    name: str,
    *,
    is_admin: bool,
    team_names: Collection[str],
    new_team: str,
    version: str,
) -> Operator:
    """Give an operator this role and only these teams, if they are still as a form showed them.

    A `new_team` is added, and they join it too.
    """
    with writing_as(actor):
        require_admin(actor, "change an operator")
        operator = accounts.lock_with_admins(actor, name)
        require_unchanged(f"The role or a team of {operator.name}", version_of(operator), version)
        wanted = {teams.find(each).name for each in team_names}
        if new_team:
            wanted.add(teams.add(actor, new_team).name)
        left = _team_names(operator) - wanted
        return change(actor, name, is_admin=is_admin, join=sorted(wanted), leave=sorted(left))


def change(
    actor: Actor,
    name: str,
    *,
    is_admin: bool | None = None,
    join: Collection[str] = (),
    leave: Collection[str] = (),
) -> Operator:
    """Change an operator's role, teams or both. They stay signed in, with their new rights."""
    with writing_as(actor):
        require_admin(actor, "change an operator")
        if both := set(map(normalize, join)) & set(map(normalize, leave)):
            message = f"Nobody can both join and leave the team {quoted(min(both))}."
            raise Refusal(Code.VALIDATION_ERROR, message)
        operator = accounts.lock_with_admins(actor, name)
        for team in join:
            teams.join(actor, team, operator)
        for team in dict.fromkeys(map(normalize, leave)):
            teams.leave(actor, team, operator)
        was_admin = operator.is_admin
        if is_admin is not None and is_admin != was_admin:
            _set_role(actor, operator, is_admin)
        if not operator.is_admin and (was_admin or leave):
            _end_lost_rights(operator)
        return accounts.get(actor, name)


def is_last_admin(operator: Operator) -> bool:
    return operator.is_admin and operator.is_active and not accounts.has_admin(besides=operator)


def _set_role(actor: Actor, operator: Operator, is_admin: bool) -> None:
    if is_last_admin(operator):
        message = f"{operator.name} is the only admin. Make somebody else an admin first."
        raise Refusal(Code.INVALID_STATE, message)
    operator.is_admin = is_admin
    operator.save(update_fields=["is_admin"])
    trail.record(actor, Action.OPERATOR_ROLE_CHANGED, operator=operator.name, is_admin=is_admin)


def _end_lost_rights(member: Operator) -> None:
    """End what they began with the rights that they had. Giving those back revives none of it."""
    Invitation.objects.filter(issued_by=member).delete()
    JoinLink.objects.filter(issued_by=member).exclude(agent__team__operators=member).delete()
    sign_ins.end_downloads(member)


def _team_names(operator: Operator) -> set[str]:
    return {team.name for team in operator.teams.all()}
