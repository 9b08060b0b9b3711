"""`a2a guard serve`: runs the broker."""

from contextlib import suppress
from pathlib import Path

from a2a_comms.cli.base import command, sigterm_as_interrupt
from a2a_comms.cli.guard._shared import dev_option, open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output


@command()
@policy_option
@dev_option
def serve(session: Session, policy_file: Path, dev: bool) -> None:
    """Answer each message with a handler in a fresh sandbox.

    It signs with the same key as every other command. Without one, it serves only the hooks of
    your own agent.

    \b
    Example:
      a2a guard serve --policy my-agent/guard.toml
    """
    with open_broker(policy_file, dev=dev) as broker:
        from a2a_comms.guard.serve.server import Server
        from a2a_comms.sdk.config.settings import Settings

        client = session.client
        if not client.key_id and client.settings.problem != Settings.problem:
            output.warn(client.settings.problem)
        server = Server(broker, client if client.key_id else None)
        with suppress(KeyboardInterrupt), sigterm_as_interrupt(), server:
            server.wait()
