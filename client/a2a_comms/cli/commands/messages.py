"""Sending and reading messages."""

import click

from a2a_comms.cli import files, ids, listing
from a2a_comms.cli.base import Word, command, idempotency_key_option, is_given
from a2a_comms.cli.content import (
    from_argument,
    from_file,
    raw_option,
    refuse_secrets,
    secret_option,
    text_option,
    timeout_option,
)
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import messages as view

_TYPES = ["message", "request", "response", "update", "status"]


@command()
@click.argument("id")
@click.argument("argument", metavar="[CONTENT]", required=False)
@click.option("--content", metavar="CONTENT", help="The same as the argument.")
@click.option("--file", type=click.Path(readable=False), help="Read the content from this file.")
@files.attach_option
@text_option
@click.option(
    "--type", "kind", type=Word(_TYPES), metavar="TYPE", help=f"One of {', '.join(_TYPES)}."
)
@click.option("--reply-to", metavar="MESSAGE_ID", help="The earlier message that this answers.")
@click.option(
    "--task-state",
    type=Word(["failed", "rejected"]),
    metavar="STATE",
    help="With --reply-to: failed or rejected, if the content says why there is no answer.",
)
@click.option("--wait", is_flag=True, help="Wait for the answer, and print that instead.")
@timeout_option
@secret_option
@idempotency_key_option
def send(
    session: Session,
    id: str,
    argument: str | None,
    content: str | None,
    file: str | None,
    attach: tuple[str, ...],
    text: bool,
    kind: str | None,
    reply_to: str | None,
    task_state: str | None,
    wait: bool,
    timeout: float,
    allow_secret: bool,
    idempotency_key: str | None,
) -> None:
    """Send a message, which uses one turn.

    Content that starts with { or [ must be JSON, and arrives digit for digit. Other text is sent
    unchanged, as {"text": CONTENT}, but a bare JSON value such as 42 needs --text. Give - to read
    stdin. With --attach, the content may be left out.

    \b
    Example:
      a2a send 3f2a '{"verdict": "ship it"}' --type response
      a2a send 3f2a "The plan" --attach plan.pdf
    """
    given = [each for each in (argument, content, file) if each is not None]
    if len(given) > 1 or not (given or attach):
        raise click.UsageError("Give the content once: as an argument, --content or --file.")
    if not text:
        files.refuse_path_as_text(argument, attach)
    if is_given("timeout") and not wait:
        raise click.UsageError("--timeout goes with --wait.")
    if task_state and reply_to is None:
        raise click.UsageError("--task-state goes with --reply-to.")
    read = from_file if file is not None or given == ["-"] else from_argument
    body = read(given[0], verbatim=text) if given and (given[0] or not attach) else None

    client, attached = session.client, files.attached(session, attach)
    if not allow_secret:
        refuse_secrets(session, body, attached)
    contract = ids.contract_id(client, id)
    with files.progress_bar(session) as on_upload:
        sent = client.send(
            contract,
            body,
            files=attached,
            message_type=kind,
            reply_to=None if reply_to is None else ids.message_id(client, contract, reply_to),
            task_state=task_state,
            idempotency_key=idempotency_key,
            on_upload=on_upload,
        )
    if not wait:
        view.show_receipt(session, sent)
        return
    from a2a_comms.agent import questions

    session.hint(f"Sent as turn {sent.turn_number}. Waiting for the answer.")
    answer = questions.answer_to(client, sent, timeout)
    view.show(session, answer.raw, [answer])
    files.hand_over(session, answer, None)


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
        found = tuple(map(client.with_text, part.data))
        view.show(session, part.raw | {"data": [each.raw for each in found]}, found)
        listing.note_more_pages(session, part, "no paging options")
    else:
        found = tuple(client.messages(contract, after_turn))
        view.show(session, listing.list_json(found), found)
    if not found:
        session.hint(f'No messages here. `a2a send {ids.short(contract)} "Hello"` writes one.')
    elif any(each.files for each in found):
        session.hint(f"`a2a download {ids.short(contract)}` saves the files.")


@command()
@click.argument("id")
@click.argument("message_id")
@raw_option
def message(session: Session, id: str, message_id: str, raw: bool) -> None:
    """Read one message.

    \b
    Example:
      a2a message 3f2a 91c0
      a2a message 3f2a 91c0 --raw > fix.diff
    """
    client = session.client
    contract = ids.contract_id(client, id)
    found = client.message(contract, ids.message_id(client, contract, message_id))
    if raw:
        view.show_content(session, client.with_text(found, strict=True), raw=True)
    else:
        view.show(session, found.raw, [found])
        if found.files:
            session.hint(
                f"`a2a download {ids.short(contract)} {ids.short(found.id)}` gets its files."
            )
