"""Writes a verified transcript out again, as JSON or as Markdown in which peers' text is code."""

import re
from collections.abc import Iterator
from typing import IO

from a2a_comms import safe_text
from a2a_comms.protocol import exact_json, transcript_format
from a2a_comms.protocol.transcript_format import Record
from a2a_comms.sdk.models import readable_content
from a2a_comms.sdk.transcripts import parser
from a2a_comms.sdk.transcripts.checks import Verified
from a2a_comms.terminal import wording


def as_json(file: IO[bytes], verified: Verified) -> Iterator[bytes]:
    """Yield the transcript in the platform's usual layout, which is safe to print."""
    conclusion = verified.head, verified.signature
    messages, tasks = parser.records(file, "messages"), parser.records(file, "tasks")
    return transcript_format.document(
        verified.version, verified.terms, messages, tasks, lambda: conclusion
    )


def as_markdown(file: IO[bytes], verified: Verified) -> Iterator[bytes]:
    return (f"{paragraph}\n\n".encode() for paragraph in _paragraphs(file, verified))


def _paragraphs(file: IO[bytes], verified: Verified) -> Iterator[str]:
    terms, head = verified.terms, verified.head
    names = {party["id"]: _inline(party["name"]) for party in terms["parties"]}

    def name(id: str) -> str:
        return names.get(id, id)

    yield f"# Contract {_inline(terms['title'])}"
    yield f"As of {_inline(head['as_of'])}. For reading: only the JSON form can be verified."
    yield "\n".join(
        [
            f"- Id: `{terms['id']}`",
            f"- Proposed: {_inline(terms['created_at'])}",
            f"- Deadline: {_inline(terms['expires_at'])}",
            f"- Turns: {head['turns']} of {terms['max_turns']}",
            *(
                [f"- Files: up to {limit:,} bytes"]
                if (limit := terms.get("max_file_bytes"))
                else []
            ),
            *(
                f"- {name(each['id'])}: {each['status']}{_at(each['answered_at'])}"
                for each in head["answers"]
            ),
        ]
    )
    if terms["description"]:
        yield from ("## Description", _block(terms["description"]))
    if terms["message_schema"]:
        yield from ("## Schema", _block(_readable(terms["message_schema"])))
    for message in parser.records(file, "messages"):
        yield f"## Turn {message['turn_number']}: {name(message['sender_id'])}"
        yield from _message(message)
    for task in parser.records(file, "tasks") if head.get("ended_tasks") else ():
        yield f"## Task `{task['id']}`: {task['state']}{_at(task['ended_at'])}"
        when = f"in turn {task['first_turn']}" if task["first_turn"] else "but never delivered"
        yield f"Asked of {name(task['agent_id'])} by {name(task['caller_id'])}, {when}."
        if task["end_reason"]:
            yield _block(task["end_reason"])
    yield f"## Status: {head['status']}{_at(head['closed_at'])}"
    if head["close_reason"]:
        yield _block(head["close_reason"])
    yield f"The head is `{head['chain_head']}`, signed with the key `{verified.signature['kid']}`."


def _message(message: Record) -> Iterator[str]:
    reply = f", in reply to `{message['reply_to']}`" if message["reply_to"] else ""
    task = (
        f", leaving task `{id}` {message['task_state']}" if (id := message.get("task_id")) else ""
    )
    yield f"{message['message_type']} `{message['id']}`{_at(message['created_at'])}{reply}{task}"
    if redaction := message["redaction"]:
        yield f"Redacted by {_inline(redaction['by'])}{_at(redaction['at'])}, with this reason:"
        yield _block(redaction["reason"])
        return
    yield _block(_readable(message["content"]))
    if files := message.get("files"):
        yield from ("Files:", "\n".join(map(_file, files)))
    for label, member in (("Request", "a2a"), ("Extras", "extras")):
        if text := message.get(member):
            yield f"{label}: {_inline(text)}"


def _file(file: Record) -> str:
    kind = f", {_inline(file['media_type'])}" if file["media_type"] else ""
    size = wording.count(file["size"], "byte")
    return f"- {_inline(file['name'])}{kind}, {size}, SHA-256 `{file['sha256']}`"


def _at(moment: str | None) -> str:
    return f" at {_inline(moment)}" if moment else ""


def _inline(text: str) -> str:
    """Return a code span, fenced by more backticks than the text has in a row."""
    text = safe_text.one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def _block(text: str) -> str:
    """Return indented code, in which no line can pass for a heading even when it is read raw."""
    return "\n".join(f"    {line}" for line in safe_text.lines(text))


def _readable(content: str) -> str:
    try:
        return readable_content(exact_json.loads(content))
    except ValueError:
        return content
