"""Finding the agent that a person means by what they typed as a party."""

from uuid import UUID

from access import agents
from access.models import Agent
from access.names import NAME, normalize
from core.actors import Actor
from core.refusals import Code, Refusal, quoted

_MAX_NAMED = 5


def find(actor: Actor, typed: str) -> UUID:
    """Take a name, an id, or a part of only one agent's name. Call this inside a scope."""
    part = normalize(typed)
    if NAME.fullmatch(part) and not Agent.objects.filter(name=part).exists():
        alike = Agent.objects.filter(name__contains=part).order_by("name").only("name")
        first, *others = [*alike[: _MAX_NAMED + 1]] or [agents.find(actor, typed)]
        if others:
            names = ", ".join(each.name for each in [first, *others][:_MAX_NAMED])
            more = " and more" if len(others) >= _MAX_NAMED else ""
            message = f"Several agents have {quoted(typed)} in their name: {names}{more}."
            raise Refusal(Code.VALIDATION_ERROR, f"{message} Type more of it.")
        return first.id
    return agents.find(actor, typed).id
