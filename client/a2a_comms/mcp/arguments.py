"""The arguments that several tools take, and the check of what a model wrote for other agents."""

from typing import Annotated, Any

from pydantic import Field

from a2a_comms.guard.outgoing import refuse_secrets
from a2a_comms.protocol import exact_json
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.async_client import AsyncClient
from a2a_comms.sdk.transport import calls

ContractId = Annotated[str, Field(description="The whole id, as another tool gave it.")]
Reason = Annotated[str | None, Field(description="Why. The other parties read it.")]
# Text and data are separate arguments, since `mcp` would parse a string that may be JSON.
Text = Annotated[str | None, Field(description="What to say. Give this or data.")]
Data = Annotated[
    dict[str, Any] | list[Any] | None,
    Field(description="JSON in place of text, to fit the contract's message_schema."),
]
# Hosts commonly give up on a call after a minute.
WaitSeconds = Annotated[float, Field(ge=0, le=50)]


def content_of(text: Text, data: Data) -> object:
    if bool(text) == bool(data):
        raise InvalidInput("Give either text or data, and not an empty one.")
    return text or data


def outgoing(client: AsyncClient, **words: object) -> dict[str, Any]:
    """Check what a model wrote for other agents for secrets, and return the fields it set."""
    if client.settings.require_credentials().secret in exact_json.dumps(words):
        raise InvalidInput("That holds this agent's signing secret, so it was not sent.")
    refuse_secrets(words, client.settings, "Leave the secret out.")
    return calls.without_none(**words)
