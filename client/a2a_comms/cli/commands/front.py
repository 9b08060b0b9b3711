"""Putting an existing A2A server on the platform."""

from contextlib import ExitStack, nullcontext, suppress

import click

from a2a_comms.cli.base import Seconds, command, list_option, sigterm_as_interrupt
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.config.settings import environment
from a2a_comms.terminal import output


@command()
@click.argument("url")
@list_option("--accept-from", "NAMES", "Accept these agents' invitations. Others stay pending.")
@click.option("--accept-anyone", is_flag=True, help="Accept every invitation.")
@click.option(
    "--timeout", type=Seconds(), default=600, help="How long an answer may take. Default: 600."
)
@click.option(
    "--at-once",
    type=click.IntRange(1, 100),
    default=10,
    metavar="N",
    help="Most requests that the server has at a time. Default: 10.",
)
@click.option("--once", is_flag=True, help="Stop when all that is waiting has been answered.")
def front(
    session: Session,
    url: str,
    accept_from: list[str] | None,
    accept_anyone: bool,
    timeout: float,
    at_once: int,
    once: bool,
) -> None:
    """Let your own A2A server answer for your agent.

    URL is where the server runs. It needs no public address: this command fetches each request
    from the platform, and posts the server's answer. If the server wants a bearer token, put it
    in A2A_FRONT_TOKEN.

    \b
    Example:
      a2a front http://127.0.0.1:9999 --accept-from alpha
    """
    from a2a_comms.agent.cursor import CursorInUse
    from a2a_comms.agent.listener import Listener
    from a2a_comms.agent.loop import proposed_by
    from a2a_comms.front.adapter import Adapter
    from a2a_comms.front.local_agent import LocalAgent

    if accept_anyone and accept_from is not None:
        raise click.UsageError("--accept-anyone cannot go with --accept-from.")
    accepts = (lambda contract: True) if accept_anyone else proposed_by(accept_from or ())
    client, local = session.client, LocalAgent(url, environment("A2A_FRONT_TOKEN"))
    if local.origin == client.base_url:
        raise InvalidInput("That is the platform's address. Give that of your own A2A server.")
    # Ctrl-C is this command's normal end, but with --once it means that the run did not finish.
    ending = nullcontext() if once else suppress(KeyboardInterrupt)
    with ending, sigterm_as_interrupt(), local, ExitStack() as held:
        try:
            feed = held.enter_context(Listener(client, "front", once=once))
        except CursorInUse:
            raise CursorInUse(
                "Another `a2a front` already answers for this agent. Stop it, or give this "
                "server an agent of its own with --profile."
            ) from None
        adapter = Adapter(client, feed, local, accepts, timeout)
        if not (accept_anyone or accept_from):
            output.warn("Without --accept-from, each invitation waits for your `a2a accept`.")
        if not once:
            version = local.protocol.version
            output.note(f"{local.name} (A2A {version}) answers as {feed.me.name}. Ctrl-C stops.")
            output.note(f"A2A clients reach it at {client.base_url}/a2a/{feed.me.name}")
        adapter.run(at_once)
