"""The one place where an error becomes a line on stderr and an exit code."""

import click

from a2a_comms.cli import ids
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk import errors
from a2a_comms.terminal import output

FAILED, BAD_USAGE, UNREACHABLE, CREDENTIALS, NEEDS_INPUT, INTERRUPTED = 1, 2, 3, 4, 5, 130

_NEW_KEY = "Log in with a current key: an operator can issue one."
_NEXT_STEP = {
    "UNREACHABLE": "Is the server running there?",
    "INVALID_KEY": "`a2a doctor` shows which key and address are in use.",
    "INVALID_SIGNATURE": "Check that the secret belongs to this key id.",
    "KEY_DEACTIVATED": _NEW_KEY,
    "KEY_EXPIRED": _NEW_KEY,
    "IDEMPOTENCY_MISMATCH": "The first request with this key went through, and this one did not.",
    "BAD_FILE": "Try again. If it stays so, tell the platform's operator.",
    "INVALID_INVITEES": "`a2a agents` lists the names.",
}


def exit_code(error: A2AError) -> int:
    match error:
        case InvalidInput():
            return BAD_USAGE
        case errors.Unreachable() | errors.BadResponse() | errors.Unavailable():
            return UNREACHABLE
        case errors.ConfigError() | errors.Unauthorized():
            return CREDENTIALS
    return FAILED


def report(error: BaseException, session: Session, *, as_json: bool) -> int:
    body: dict[str, object]
    match error:
        case BrokenPipeError():
            output.abandon_stdout()
            return 0
        case A2AError():
            code, line, body = exit_code(error), _explain(error, session), _body(error)
        case click.exceptions.NoArgsIsHelpError() if not as_json:
            error.show()
            return BAD_USAGE
        case click.UsageError():
            path = error.ctx.command_path if error.ctx else "a2a"
            code, line = BAD_USAGE, f"{sentence(error.format_message())} See `{path} --help`."
            body = {"error": error.format_message(), "code": "BAD_USAGE"}
        case OSError():
            output.abandon_stdout()
            code, line = FAILED, f"Input or output failed: {error.strerror or error}."
            body = {"error": line, "code": "IO_ERROR"}
        case _:
            code, line = INTERRUPTED, "Interrupted."
            body = {"error": line, "code": "INTERRUPTED"}
    repeat = None
    if session.writes is not None:
        from a2a_comms.cli import outcomes

        if known := outcomes.after(error, session):
            line, repeat = f"{line} {known.sentence}", known.repeat
            body |= known.fields()
    if as_json:
        output.error_as_json(body)
    else:
        output.error(line)
        if repeat:
            output.command_to_paste(repeat)
    return code


def _explain(error: A2AError, session: Session) -> str:
    def way_to_continue(id: str) -> str:
        return f"To go on in a new contract, run `{session.line('continue', ids.short(id))}`."

    parts = [
        sentence(
            error.reworded(way_to_continue) if isinstance(error, errors.Refused) else error.message
        )
    ]
    if error.code in _NEXT_STEP:
        parts.append(_NEXT_STEP[error.code])
    if isinstance(error, errors.Refused):
        if error.retry_after and str(round(error.retry_after)) not in error.message:
            parts.append(f"Try again in {round(error.retry_after)} s.")
        parts.append(f"[{error.status} {error.code}]")
    return " ".join(parts)


def _body(error: A2AError) -> dict[str, object]:
    body: dict[str, object] = {"error": error.message, "code": error.code}
    if isinstance(error, errors.Refused):
        body |= error.raw
    if isinstance(error, errors.NoAnswer) and error.task:
        body["task"] = error.task.raw
    for name in ("status", "retry_after", "request_id"):
        if (value := getattr(error, name, None)) is not None:
            body[name] = value
    return body


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?", "?)", ".)")) else f"{text}."
