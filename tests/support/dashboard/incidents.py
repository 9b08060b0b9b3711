"""Agents in trouble, without the wait for many refused requests."""

from audit import refusals
from core.actors import Actor, Kind
from core.refusals import Code
from core.scopes import system_scope
from oversight.models import Incident


def refuse(agent, times=10, code=Code.SCHEMA_VALIDATION_ERROR, contract=None):
    """Record refusals as a door does."""
    for _ in range(times):
        actor = Actor(Kind.AGENT, agent.name, agent.id)
        refusals.record(actor, code, agent_id=agent.id, contract_id=contract)


def add_incident(agent, contract):
    refuse(agent, contract=contract)
    with system_scope():
        return Incident.objects.get(agent_id=agent.id, cause=Code.SCHEMA_VALIDATION_ERROR).id
