"""Receiving events, from the feed or as a webhook's endpoint."""

from contextlib import closing, nullcontext, suppress
from functools import partial
from typing import Any

import click

from a2a_comms.cli.base import command, sigterm_as_interrupt
from a2a_comms.cli.relay.options import make_outputs, output_options
from a2a_comms.cli.session import Session
from a2a_comms.cli.shell import WEBHOOK_SECRET_VARIABLE
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config.settings import environment
from a2a_comms.sdk.errors import ConfigError
from a2a_comms.terminal import inputs, output


@command()
@click.option(
    "--cursor", default="listen", metavar="NAME", help="Keep a separate place under this name."
)
@click.option("--from-now", is_flag=True, help="If the cursor is new, skip the events so far.")
@click.option(
    "--after", type=click.IntRange(0), metavar="SEQ", help="First move the cursor to this event."
)
@click.option("--once", is_flag=True, help="Stop when no event is waiting.")
@output_options
def listen(
    session: Session,
    cursor: str,
    from_now: bool,
    after: int | None,
    once: bool,
    tries: int,
    **chosen: Any,
) -> None:
    """Follow your events, from where you last stopped.

    It needs no public address, and outlasts a restart of the server. The cursor passes an event
    only when every output has taken it, or it has been set aside in a file.

    \b
    Example:
      a2a listen
      a2a listen --cursor archive --exec "cat >> events.jsonl"
    """
    from a2a_comms.agent.listener import Listener
    from a2a_comms.cli.relay.dispatch import deliver

    if from_now and after is not None:
        raise click.UsageError("--from-now cannot go with --after.")
    client = session.client
    session.keep_profile()
    outputs = make_outputs(session, **chosen)
    # Ctrl-C is a listener's normal end, but with --once it means that the run did not finish.
    ending = nullcontext() if once else suppress(KeyboardInterrupt)
    with ending, sigterm_as_interrupt(), Listener(client, cursor, once=once) as listener:
        if after is not None:
            listener.go_to(after)
        elif from_now and listener.position.seq is None:
            listener.skip_to_now()
        if not once:
            seq = listener.position.seq
            start = f"after event {seq}" if seq else "from the oldest event"
            output.note(f"Listening as {listener.me.name}, {start}. Ctrl-C stops.")
        while not listener.finished:
            for event in listener.poll():
                whole = listener.persist(partial(client.with_text, event))
                deliver(whole, outputs, tries, listener.set_aside_path)


@command()
@click.option(
    "--port", type=click.IntRange(0, 65535), required=True, metavar="N", help="0 takes a free one."
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Default: 127.0.0.1.")
@click.option(
    "--secret-file",
    type=click.Path(readable=False),
    help=f"The webhook's secret, or several, one a line. Default: {WEBHOOK_SECRET_VARIABLE}.",
)
@output_options
def receive(
    session: Session, port: int, host: str, secret_file: str | None, tries: int, **chosen: Any
) -> None:
    """Be the endpoint of a webhook.

    Forged, stale and repeated deliveries reach no output. When an output fails, the platform is
    told to try again. It speaks plain HTTP, so put a TLS proxy or a tunnel in front.

    \b
    Example:
      a2a receive --port 8080 --secret-file webhook.secret
    """
    from a2a_comms.cli.relay.http_server import Server
    from a2a_comms.cli.relay.receiver import Receiver
    from a2a_comms.sdk.webhook_verification import usable_secrets

    text = environment(WEBHOOK_SECRET_VARIABLE) if secret_file is None else inputs.read(secret_file)
    if text is None:
        raise ConfigError(
            f"Give the webhook's secret in {WEBHOOK_SECRET_VARIABLE} or with --secret-file."
        )
    secrets = usable_secrets(filter(None, map(str.strip, text.splitlines())))
    with closing(Receiver(secrets, make_outputs(session, **chosen), tries)) as receiver:
        try:
            server = Server(host, port, receiver)
        except (OSError, TypeError) as error:
            reason = getattr(error, "strerror", error)
            raise A2AError(f"Cannot listen on {host}, port {port}: {reason}.") from None
        with server, suppress(KeyboardInterrupt), sigterm_as_interrupt():
            output.note(f"Receiving at {server.url}. Ctrl-C stops.")
            server.serve_forever()
