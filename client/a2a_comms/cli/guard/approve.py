"""Says yes to a request."""

from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.guard.requests import show_answer
from a2a_comms.cli.session import Session


@command()
@click.argument("id")
@click.option("--always", is_flag=True, help="Keep a path's grant in grants.toml.")
@policy_option
def approve(session: Session, id: str, always: bool, policy_file: Path) -> None:
    """Allow a call once, or a path for the session.

    \b
    Example:
      a2a guard approve 7be1
    """
    from a2a_comms.guard.state.requests import Status

    with open_broker(policy_file) as broker:
        request = broker.requests.answer(id, Status.APPROVED, "command", always=always)
        sentence = "Allowed, once."
        if request.path:
            who = f"The profile {request.profile}" if always else "The session"
            sentence = f"{who} may now {request.mode} {request.path}."
            if broker.profile(request.profile).is_sandboxed:
                sentence += " With that, each reply and connection needs your approval."
    show_answer(session, request, sentence)
