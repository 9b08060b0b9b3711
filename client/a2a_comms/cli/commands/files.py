"""Downloading the files of messages."""

from pathlib import Path

import click

from a2a_comms.cli import files, ids
from a2a_comms.cli.base import command, sigterm_as_interrupt
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import messages as view
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.files.sources import as_text
from a2a_comms.sdk.models import Message
from a2a_comms.terminal import output, wording


@command()
@click.argument("id", required=False)
@click.argument("message_id", required=False)
@click.option("--task", metavar="ID", help="Take what the other side sent in this task.")
@click.option(
    "-o",
    "--out",
    type=files.FOLDER,
    default=".",
    metavar="FOLDER",
    help="Where to save them. Default: the current folder.",
)
def download(
    session: Session, id: str | None, message_id: str | None, task: str | None, out: Path
) -> None:
    """Save the files of a contract, a message or a task.

    Each file's digest is checked, and nothing is overwritten. Run it again to go on with a download
    that was cut short, or to get only the files that are new.

    \b
    Example:
      a2a download 3f2a --out received
      a2a download 3f2a 91c0
      a2a download --task 91c0
    """
    if id is not None and task is None:
        found = _of_contract(session, id, message_id)
    elif task is not None and id is None:
        found = _of_task(session, task)
    else:
        raise click.UsageError("Give a contract's ID or --task, but not both.")
    with sigterm_as_interrupt():
        paths = files.save(session, found, out)
    wanted = [(message.id, file) for message in found for file in message.files]
    saved = [(*each, as_text(str(path))) for each, path in zip(wanted, paths, strict=True)]

    def for_people() -> None:
        for _, file, path in saved:
            output.say(f"Saved {path} ({wording.size(file.size)}){files.sent_as(file, Path(path))}")

    listed = [file.raw | {"message_id": id, "path": path} for id, file, path in saved]
    session.show({"data": listed}, ([path] for *_, path in saved), for_people)
    if not saved:
        session.hint("There are no files here.")


def _of_contract(session: Session, id: str, message_id: str | None) -> list[Message]:
    client = session.client
    if message_id is None:
        try:
            return [each for each in client.messages(ids.contract_id(client, id)) if each.files]
        except NotFound as error:
            error.message += " For a task's files, give its id with --task."
            raise
    contract = ids.contract_id(client, id)
    message = client.message(contract, ids.message_id(client, contract, message_id))
    view.require_not_redacted(message)
    return [message]


def _of_task(session: Session, id: str) -> list[Message]:
    client = session.client
    task, own_id = client.task(ids.task_id(client, id)), client.me().id
    return [
        client.with_text(each)
        for each in client.messages(task.contract_id, with_text=False)
        if each.task_id == task.id and each.sender_id != own_id and each.files
    ]
