"""Messages."""

from collections.abc import Sequence
from pathlib import Path

import click

from a2a_comms.cli import files, ids
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.files.sources import as_text
from a2a_comms.sdk.models import File, Message, readable_content
from a2a_comms.sdk.transcripts import seen_links
from a2a_comms.terminal import layout, output, wording


def show(session: Session, raw: object, messages: Sequence[Message]) -> None:
    _note(session, messages)
    session.show(raw, map(_row, messages), lambda: layout.spaced(messages, quote))


def show_receipt(session: Session, message: Message) -> None:
    _note(session, [message])
    left = message.turns_remaining
    rest = f"{wording.count(left, 'turn')} left" if left else "That closed the contract"
    along = f", with {wording.count(len(message.files), 'file')}" if message.files else ""
    line = f"Sent {ids.short(message.id)} as turn {message.turn_number}{along}. {rest}."
    session.show(message.raw, [_row(message)], lambda: output.say(line))
    if message.notice:
        output.warn(message.notice)


def show_content(
    session: Session, message: Message, *, raw: bool, folder: Path | None = None
) -> None:
    """Show a message, or in a pipe only its content, which is made safe unless `raw` is set.

    Its files are saved in `folder`. Without one, stderr says how to get them.
    """
    with files.handing_over(session, message, folder) as saved:
        if session.json or output.is_terminal():
            paths = {"saved": [as_text(str(path)) for path in saved]} if folder else {}
            show(session, message.raw | paths, [message])
            return
        _note(session, [message])
        if raw:
            require_not_redacted(message)
            click.echo((body(message, indent=False) or "").encode(), nl=False)
        elif (text := body(message, indent=False)) is not None:
            output.print_text(text)


def require_not_redacted(message: Message) -> None:
    if message.redacted_at:
        raise A2AError(f"The message was redacted: {message.redaction_reason}")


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
        *([[file.raw for file in message.files]] if message.files else []),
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
    text = body(message)
    listed = map(_describe, message.files)
    layout.quotation(author, " · ".join(remarks), text and text.rstrip("\r\n"), listed)


def body(message: Message, *, indent: bool = True) -> str | None:
    """Return the content as a person reads it, or None if there are only files or extras."""
    if message.redacted_at:
        return f"[Redacted by {message.redacted_by}: {message.redaction_reason}]"
    if message.content == {} and (message.files or message.extras is not None):
        return None
    text = message.text
    return readable_content(message.content, indent=indent) if text is None else text


def summary(message: Message) -> str:
    """Return the names of the files, and then the content. It is not yet safe to show."""
    text = body(message, indent=False) or ""
    if not message.files:
        return text
    names = f"[{', '.join(file.name for file in message.files)}]"
    is_marker = message.content == {"text_file": message.files[-1].sha256}
    return f"{names} {'A long text' if is_marker else text}".rstrip()


def _describe(file: File) -> str:
    return " · ".join(filter(None, [file.name, wording.size(file.size), file.media_type]))
