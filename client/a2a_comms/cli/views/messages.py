"""Messages."""

from collections.abc import Sequence

import click

from a2a_comms.cli import ids
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.models import Message, readable_content
from a2a_comms.sdk.transcripts import seen_links
from a2a_comms.terminal import layout, output, wording


def show(session: Session, raw: object, messages: Sequence[Message]) -> None:
    _note(session, messages)
    session.show(raw, map(_row, messages), lambda: layout.spaced(messages, quote))


def show_receipt(session: Session, message: Message) -> None:
    _note(session, [message])
    left = message.turns_remaining
    rest = f"{wording.count(left, 'turn')} left" if left else "That closed the contract"
    line = f"Sent {ids.short(message.id)} as turn {message.turn_number}. {rest}."
    session.show(message.raw, [_row(message)], lambda: output.say(line))


def show_content(session: Session, message: Message, *, raw: bool) -> None:
    """Show a message, or in a pipe only its content, which is made safe unless `raw` is set."""
    if session.json or output.is_terminal():
        show(session, message.raw, [message])
        return
    _note(session, [message])
    if raw and message.redacted_at:
        raise A2AError(f"The message was redacted: {message.redaction_reason}")
    text = body(message, indent=False)
    if raw:
        click.echo(text.encode(), nl=False)
    else:
        output.print_text(text)


def _note(session: Session, shown: Sequence[Message]) -> None:
    if shown:
        seen_links.record(session.client.base_url, shown[-1])


def _row(message: Message) -> list[object]:
    return [
        message.id,
        message.turn_number,
        message.turns_remaining,
        message.sender.name,
        message.message_type,
        message.created_at,
        message.reply_to,
        message.content,
    ]


def quote(message: Message) -> None:
    remarks = [message.message_type, wording.relative(message.created_at), ids.short(message.id)]
    if message.reply_to:
        remarks.append(f"reply to {ids.short(message.reply_to)}")
    if message.a2a:  # a reply leads to its task through its request
        remarks.append(f"task {ids.short(message.a2a.task_id)}")
    elif message.task_state:
        remarks.append(f"task {message.task_state.replace('_', ' ')}")
    if message.redacted_at:
        remarks.append(f"redacted {wording.relative(message.redacted_at)}")
    author = f"#{message.turn_number} {message.sender.name}"
    layout.quotation(author, " · ".join(remarks), body(message).rstrip("\r\n"))


def body(message: Message, *, indent: bool = True) -> str:
    if message.redacted_at:
        return f"[Redacted by {message.redacted_by}: {message.redaction_reason}]"
    return readable_content(message.content, indent=indent)
