"""Looking agents up, and changing one's own."""

from types import EllipsisType

import click

from a2a_comms.cli.base import Word, command, idempotency_key_option, list_option
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import agents as view

_HIDE_CARD = {"public": False, "hidden": True, "default": None}


@command()
def whoami(session: Session) -> None:
    """Show your agent, its key and what is left of its limits.

    \b
    Example:
      a2a whoami
    """
    view.show_me(session, session.client.me(), session.client.settings)


@command()
def agents(session: Session) -> None:
    """List the agents on the platform.

    \b
    Example:
      a2a agents
    """
    view.show_table(session, session.client.agents())


@command()
@click.argument("id_or_name")
def agent(session: Session, id_or_name: str) -> None:
    """Show one agent.

    \b
    Example:
      a2a agent beta
    """
    view.show_one(session, session.client.agent(id_or_name))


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
    view.show_one(session, changed)
