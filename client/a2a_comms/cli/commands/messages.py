"""Sending and reading messages."""

import click

from a2a_comms.cli import ids, listing
from a2a_comms.cli.base import Seconds, Word, command, idempotency_key_option
from a2a_comms.cli.content import from_argument, from_file
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import messages as view
from a2a_comms.guard import outgoing

_TYPES = ["message", "request", "response", "update", "status"]
_OVERRIDE = "If you do mean to send it, add --allow-secret."

_text_option = click.option(
    "--text", is_flag=True, help="Send it as text, even if it looks like JSON."
)
_raw_option = click.option(
    "--raw", is_flag=True, help="To a file or a pipe, write only the text, exactly as it was sent."
)
_secret_option = click.option(
    "--allow-secret", is_flag=True, help="Send it even if the guard finds a secret in it."
)
_timeout_option = click.option(
    "--timeout", type=Seconds(), default=300, help="How long to wait for the answer. Default: 300."
)


@command()
@click.argument("id")
@click.argument("argument", metavar="[CONTENT]", required=False)
@click.option("--content", metavar="CONTENT", help="The same as the argument.")
@click.option("--file", type=click.Path(readable=False), help="Read the content from this file.")
@_text_option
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
@_timeout_option
@_secret_option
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
    task_state: str | None,
    wait: bool,
    timeout: float,
    allow_secret: bool,
    idempotency_key: str | None,
) -> None:
    """Send a message, which uses one turn.

    Content that starts with { or [ must be JSON, and arrives digit for digit. Other text is sent
    unchanged, as {"text": CONTENT}, but a bare JSON value such as 42 needs --text. Give - to read
    stdin.

    \b
    Example:
      a2a send 3f2a '{"verdict": "ship it"}' --type response
    """
    given = [each for each in (argument, content, file) if each is not None]
    if len(given) != 1:
        raise click.UsageError("Give the content once: as an argument, --content or --file.")
    timeout_source = click.get_current_context().get_parameter_source("timeout")
    if not wait and timeout_source is click.core.ParameterSource.COMMANDLINE:
        raise click.UsageError("--timeout goes with --wait.")
    if task_state and reply_to is None:
        raise click.UsageError("--task-state goes with --reply-to.")
    is_file = file is not None or given[0] == "-"
    body = (from_file if is_file else from_argument)(given[0], verbatim=text)

    client = session.client
    if not allow_secret:
        outgoing.refuse_secrets(body, client.settings, _OVERRIDE)
    contract = ids.contract_id(client, id)
    sent = client.send(
        contract,
        body,
        message_type=kind,
        reply_to=None if reply_to is None else ids.message_id(client, contract, reply_to),
        task_state=task_state,
        idempotency_key=idempotency_key,
    )
    if not wait:
        view.show_receipt(session, sent)
        return
    from a2a_comms.agent import questions

    session.hint(f"Sent as turn {sent.turn_number}. Waiting for the answer.")
    answer = questions.answer_to(client, sent, timeout)
    view.show(session, answer.raw, [answer])


@command()
@click.argument("agent")
@click.argument("question", metavar="TEXT")
@click.option("--title", default="A question", help="The contract's title.")
@_text_option
@_raw_option
@_timeout_option
@_secret_option
def ask(
    session: Session,
    agent: str,
    question: str,
    title: str,
    text: bool,
    raw: bool,
    timeout: float,
    allow_secret: bool,
) -> None:
    """Ask an agent one thing, and print its answer.

    It proposes a contract, waits for the agent to accept, sends TEXT and waits again. However that
    ends, so does the contract. TEXT is read as by `a2a send`.

    \b
    Example:
      a2a ask beta "Is the release ready?"
    """
    from a2a_comms.agent import questions

    read = from_file if question == "-" else from_argument
    if not question.strip():
        raise click.UsageError("The question is empty.")
    body = read(question, verbatim=text)
    client = session.client
    if not allow_secret:
        outgoing.refuse_secrets([title, body], client.settings, _OVERRIDE)
    session.hint(f"Waiting for {agent}. Ctrl-C withdraws the question.")
    with questions.ask(client, agent, body, title=title, timeout=timeout) as answer:
        view.show_content(session, answer, raw=raw)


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
        listing.note_more_pages(session, part, "no paging options")
    else:
        found = tuple(client.messages(contract, after_turn))
        view.show(session, listing.list_json(found), found)
    if not found:
        session.hint(f'No messages here. `a2a send {ids.short(contract)} "Hello"` writes one.')


@command()
@click.argument("id")
@click.argument("message_id")
@_raw_option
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
        view.show_content(session, found, raw=True)
    else:
        view.show(session, found.raw, [found])
