"""Applies the wall to what the `a2a` command and the MCP server send without a broker."""

from collections.abc import Iterable
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

from a2a_comms.guard.checks.text import files, strings
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config.settings import Settings


class SecretRefused(A2AError):
    code = "SECRET_REFUSED"


def refuse_secrets(value: object, settings: Settings, advice: str) -> None:
    """Raise `SecretRefused` if any text of the JSON `value` holds a secret."""
    _refuse(files.pieces(BytesIO(strings.all_text(value))), "It", settings, advice)


def refuse_secrets_in_file(
    name: str, source: Path | bytes, settings: Settings, advice: str
) -> None:
    """Raise `SecretRefused` if a file's name or text holds a secret, whatever its media type."""
    _refuse([strings.utf8(name)], "A file's name", settings, advice)
    with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        _refuse(files.texts_in(file), f"The file {name!r}", settings, advice)


def _refuse(pieces: Iterable[bytes], subject: str, settings: Settings, advice: str) -> None:
    own = [settings.credentials.secret] if settings.credentials else []
    if reason := _find_secret(pieces, own):
        raise SecretRefused(
            f"Nothing was sent (wall.secret). {subject}{reason.removeprefix('It')} {advice}"
        )


def _find_secret(pieces: Iterable[bytes], own: list[str]) -> str | None:
    """Return the reason for a refusal. Without the `guard` extra, only `own` can be found."""
    if find_spec("re2") is None:
        is_found = any(secret.encode() in piece for piece in pieces for secret in own)
        return "It holds this agent's signing secret." if is_found else None
    from a2a_comms.guard.checks.wall import Wall

    finding = Wall(secrets=own).check_pieces(pieces)
    return finding.reason if finding else None
