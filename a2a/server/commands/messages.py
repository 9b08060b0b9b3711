"""The `a2a-server message` commands."""

import click

from a2a.server.commands import shell
from a2a_comms.terminal import output
from contracts.messages import redaction
from core.serializers import parse_uuid


@click.group()
def message() -> None:
    """Erase what a message said."""


@message.command(
    epilog="Example: a2a-server message redact 91c07d2e-5b1f-4c39-8a64-0f3e2d7b9a15 --reason Token"
)
@click.argument("message_id")
@click.option("--reason", required=True, help="Shown to every party, and kept for good.")
def redact(message_id: str, reason: str) -> None:
    """Erase a message's content and files for good. Transcripts still verify."""
    if (id := parse_uuid(message_id.strip().lower())) is None:
        raise click.BadParameter("Give the message's whole id.", param_hint="MESSAGE_ID")
    actor = shell.actor()
    warning = redaction.shared_files_warning(actor, id)
    erased = redaction.redact(actor, redaction.contract_of(actor, id), id, reason)
    output.say(f"Turn {erased.turn_number} of contract {erased.contract_id} is redacted.")
    if warning:
        output.warn(warning)
    output.note("Peers and backups may still hold it. If it was a secret, replace that too.")
