"""Applies the wall to what the `a2a` command and the MCP server send without a broker."""

from importlib.util import find_spec

from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.config.settings import Settings


class SecretRefused(A2AError):
    code = "SECRET_REFUSED"


def refuse_secrets(value: object, settings: Settings, advice: str) -> None:
    """Raise `SecretRefused` if `value` holds a secret. It needs the `guard` extra to find one."""
    if find_spec("re2") is None:
        return
    from a2a_comms.guard.checks.wall import Wall

    own = [settings.credentials.secret] if settings.credentials else []
    if finding := Wall(secrets=own).check_call(value):
        raise SecretRefused(f"Nothing was sent ({finding.rule}). {finding.reason} {advice}")
