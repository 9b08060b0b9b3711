"""Looking agents up, and changing one's own."""

from collections.abc import Sequence
from types import EllipsisType

import click

from a2a_comms.cli import listing
from a2a_comms.cli.base import Word, command, idempotency_key_option, list_option
from a2a_comms.cli.session import Session
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.sdk.models import Agent, Allowance, Me
from a2a_comms.terminal import layout, wording

_HIDE_CARD = {"public": False, "hidden": True, "default": None}


@command()
def whoami(session: Session) -> None:
    """Show your agent, its key and what is left of its limits.

    \b
    Example:
      a2a whoami
    """
    _show_me(session, session.client.me(), session.client.settings)


@command()
def agents(session: Session) -> None:
    """List the agents on the platform.

    \b
    Example:
      a2a agents
    """
    _show_table(session, session.client.agents())


@command()
@click.argument("id_or_name")
def agent(session: Session, id_or_name: str) -> None:
    """Show one agent.

    \b
    Example:
      a2a agent beta
    """
    _show_one(session, session.client.agent(id_or_name))


@command()
@click.option("--description", help="What your agent does.")
@list_option("--capabilities", "A,B", "Replace its capabilities. '' clears them.")
@list_option("--protocols", "A,B", "Replace its protocols.")
@click.option(
    "--max-contracts",
    type=click.IntRange(0),
    metavar="N",
    help="Most open at once. 0 means all that your operator allows.",
)
@list_option("--accept-from", "NAMES", "Take proposals from only these agents. '' means nobody.")
@click.option("--accept-anyone", is_flag=True, help="Take proposals from all who are not blocked.")
@list_option("--block", "NAMES", "Add agents to the block list.")
@list_option("--unblock", "NAMES", "Take agents off the block list.")
@click.option(
    "--card",
    type=Word(list(_HIDE_CARD)),
    metavar="WHO",
    help="Its A2A card: public, hidden from strangers, or the server's default.",
)
@idempotency_key_option
def update(
    session: Session,
    description: str | None,
    capabilities: list[str] | None,
    protocols: list[str] | None,
    max_contracts: int | None,
    accept_from: list[str] | None,
    accept_anyone: bool,
    block: list[str] | None,
    unblock: list[str] | None,
    card: str | None,
    idempotency_key: str | None,
) -> None:
    """Describe your agent, and choose who may invite it.

    \b
    Example:
      a2a update --description "Reviews Python" --capabilities review,python
    """
    changes = (description, capabilities, protocols, max_contracts, accept_from, block, unblock)
    if not (accept_anyone or card) and all(change is None for change in changes):
        raise click.UsageError("Give at least one thing to change.")
    if accept_anyone and accept_from is not None:
        raise click.UsageError("--accept-anyone cannot go with --accept-from.")

    admitted: list[str] | EllipsisType | None = accept_from
    if accept_from is None and not accept_anyone:
        admitted = ...
    blocked = None
    if block is not None or unblock is not None:
        names = {*(session.client.me().block or ()), *map(str.lower, block or ())}
        blocked = sorted(names - set(map(str.lower, unblock or ())))
    changed = session.client.update_agent(
        description=description,
        capabilities=capabilities,
        protocols=protocols,
        max_concurrent_contracts=max_contracts,
        accept_from=admitted,
        block=blocked,
        hide_card=_HIDE_CARD[card] if card else ...,
        idempotency_key=idempotency_key,
    )
    _show_one(session, changed)


def _show_table(session: Session, agents: Sequence[Agent]) -> None:
    headings = ["name", "status", "display name", "owner", "capabilities"]
    cells = (
        (a.name, layout.state(a.status), a.display_name, a.owner, ", ".join(a.capabilities))
        for a in agents
    )
    raw = listing.list_json(agents)
    session.show(raw, map(_row, agents), lambda: layout.table(headings, cells, wrap=headings[2:]))


def _show_one(session: Session, agent: Agent) -> None:
    session.show(agent.raw, [_row(agent)], lambda: _details(agent, None, {}))


def _show_me(session: Session, me: Me, settings: Settings) -> None:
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
