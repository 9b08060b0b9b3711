"""Agents."""

from collections.abc import Sequence

from a2a_comms.cli import listing
from a2a_comms.cli.session import Session
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.models import Agent, Allowance, Me
from a2a_comms.terminal import layout, wording


def show_table(session: Session, agents: Sequence[Agent]) -> None:
    headings = ["name", "status", "display name", "owner", "capabilities"]
    cells = (
        (a.name, layout.state(a.status), a.display_name, a.owner, ", ".join(a.capabilities))
        for a in agents
    )
    raw = listing.list_json(agents)
    session.show(raw, map(_row, agents), lambda: layout.table(headings, cells, wrap=headings[2:]))


def show_one(session: Session, agent: Agent) -> None:
    session.show(agent.raw, [_row(agent)], lambda: _details(agent, None, {}))


def show_me(session: Session, me: Me, settings: Settings) -> None:
    profile = settings.profile.name if settings.profile else None
    source = f"profile {profile}" if profile else "the environment"
    expiry = f", expires {wording.relative(me.key_expires_at)}" if me.key_expires_at else ""
    sentence = f"{'An admin agent' if me.is_admin else 'An agent'} at {settings.base_url}."
    facts: dict[str, layout.Cell] = {
        "Key": f"{me.key_id}, from {source}{expiry}",
        "Requests": _allowance(me.limits.requests_per_minute, "a minute"),
        "Proposals": _allowance(me.limits.proposals_per_hour, "an hour"),
        "Messages": _allowance(me.limits.messages_per_hour, "an hour"),
        "Contracts": _allowance(me.limits.contracts, "at once"),
    }
    row = [me.id, me.name, me.status, me.key_id, settings.base_url, profile]
    session.show(me.raw, [row], lambda: _details(me, sentence, facts))


def _row(agent: Agent) -> list[object]:
    return [
        agent.id,
        agent.name,
        agent.status,
        agent.display_name,
        agent.owner,
        agent.capabilities,
        agent.description,
    ]


def _details(agent: Agent, sentence: str | None, more: dict[str, layout.Cell]) -> None:
    capacity = agent.max_concurrent_contracts
    facts: dict[str, layout.Cell] = {
        "Id": agent.id,
        "Status": layout.state(agent.status),
        "Display name": agent.display_name if agent.display_name != agent.name else None,
        "Owner": agent.owner,
        "Description": agent.description,
        "Capabilities": ", ".join(agent.capabilities),
        "Protocols": ", ".join(agent.protocols),
        "Accepts from": _admitted(agent),
        "Blocks": ", ".join(agent.block or ()),
        "A2A card": {True: "hidden", False: "public", None: None}[agent.hide_card],
        "Registered": wording.exact(agent.created_at),
        "Contracts": f"up to {capacity} at once" if capacity else None,
    }
    layout.details(agent.name, sentence, facts | more)


def _admitted(agent: Agent) -> str | None:
    if agent.accept_from is None:
        return "anyone" if "accept_from" in agent.raw else None
    return ", ".join(agent.accept_from) or "nobody"


def _allowance(allowance: Allowance, period: str) -> str:
    if allowance.limit is None:
        return "no limit"
    return f"{allowance.remaining} left of {allowance.limit} {period}"
