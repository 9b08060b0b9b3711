"""Sending and reading messages."""

import click

from a2a_comms.cli import ids, inputs, listing
from a2a_comms.cli.base import Word, command, idempotency_key_option
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import messages as view

_TYPES = ["message", "request", "response", "update", "status"]


@command()
@click.argument("id")
@click.argument("argument", metavar="[CONTENT]", required=False)
@click.option("--content", metavar="CONTENT", help="The same as the argument.")
@click.option("--file", type=click.Path(readable=False), help="Read the content from this file.")
@click.option(
    "--text", is_flag=True, help="Send it as text, unchanged, even if it looks like JSON."
)
@click.option(
    "--type", "kind", type=Word(_TYPES), metavar="TYPE", help=f"One of {', '.join(_TYPES)}."
)
@click.option("--reply-to", metavar="MESSAGE_ID", help="The earlier message that this answers.")
@idempotency_key_option
def send(
    session: Session,
    id: str,
    argument: str | None,
    content: str | None,
    file: str | None,
    text: bool,
    kind: str | None,
    reply_to: str | None,
    idempotency_key: str | None,
) -> None:
    """Send a message, which uses one turn.

    Content that starts with { or [ must be JSON, and arrives digit for digit. Other text is sent
    as {"text": CONTENT}, but a bare JSON value such as 42 needs --text. Give - to read stdin.

    \b
    Example:
      a2a send 3f2a '{"verdict": "ship it"}' --type response
    """
    given = [each for each in (argument, content, file) if each is not None]
    if len(given) != 1:
        raise click.UsageError("Give the content once: as an argument, --content or --file.")
    from_file = file is not None or given[0] == "-"
    body = (inputs.file_content if from_file else inputs.inline_content)(given[0], verbatim=text)

    client = session.client
    contract = ids.contract_id(client, id)
    sent = client.send(
        contract,
        body,
        message_type=kind,
        reply_to=None if reply_to is None else ids.message_id(client, contract, reply_to),
        idempotency_key=idempotency_key,
    )
    view.show_receipt(session, sent)


@command()
@click.argument("id")
@click.option("--after-turn", type=click.IntRange(0), metavar="N", help="Only the later turns.")
@listing.page_options
def messages(
    session: Session, id: str, after_turn: int | None, page: int | None, per_page: int | None
) -> None:
    """Read a contract's messages, oldest first.

    \b
    Example:
      a2a messages 3f2a --after-turn 2
    """
    client = session.client
    contract = ids.contract_id(client, id)
    if page or per_page:
        part = client.messages_page(contract, after_turn, page=page, per_page=per_page)
        found = part.data
        view.show(session, part.raw, found)
        listing.mention_the_rest(session, part, "no paging options")
    else:
        found = tuple(client.messages(contract, after_turn))
        view.show(session, listing.whole(found), found)
    if not found:
        session.hint(f'No messages here. `a2a send {ids.short(contract)} "Hello"` writes one.')


@command()
@click.argument("id")
@click.argument("message_id")
def message(session: Session, id: str, message_id: str) -> None:
    """Read one message.

    \b
    Example:
      a2a message 3f2a 91c0
    """
    client = session.client
    contract = ids.contract_id(client, id)
    found = client.message(contract, ids.message_id(client, contract, message_id))
    view.show(session, found.raw, [found])
