"""Says no to a request."""

from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.guard.requests import show_answer
from a2a_comms.cli.session import Session


@command()
@click.argument("id")
@click.option("--playground", is_flag=True, help="Tell the agent to work in its playground.")
@policy_option
def deny(session: Session, id: str, playground: bool, policy_file: Path) -> None:
    """Refuse a request.

    \b
    Example:
      a2a guard deny 7be1 --playground
    """
    from a2a_comms.guard.state.requests import Status

    with open_broker(policy_file) as broker:
        status = Status.PLAYGROUND if playground else Status.DENIED
        request = broker.requests.answer(id, status, "command")
    show_answer(
        session, request, "Denied." + " The agent is pointed to its playground." * playground
    )
