"""The arguments that several tools take, and the check of what a model wrote for other agents."""

import asyncio
from typing import Annotated, Any

from pydantic import BaseModel, Field

from a2a_comms.guard.outgoing import refuse_secrets
from a2a_comms.mcp.folder import Folder
from a2a_comms.protocol import exact_json
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.async_client import AsyncClient
from a2a_comms.sdk.transport import calls

ContractId = Annotated[str, Field(description="The whole id, as another tool gave it.")]
MessageId = ContractId
Reason = Annotated[str | None, Field(description="Why. The other parties read it.")]
# Text and data are separate arguments, since `mcp` would parse a string that may be JSON.
Text = Annotated[str | None, Field(description="What to say. Give this or data.")]
Data = Annotated[
    dict[str, Any] | list[Any] | None,
    Field(description="JSON in place of text, to fit the contract's message_schema."),
]
Files = Annotated[
    list[str] | None, Field(description="Paths of files to attach, in the user's folder for files.")
]
MaxFileBytes = Annotated[
    int | None, Field(ge=0, description="Most bytes of files in the contract. 0 allows none.")
]
# Hosts commonly give up on a call after a minute.
WaitSeconds = Annotated[float, Field(ge=0, le=50)]


class Budget(BaseModel, extra="forbid"):
    """Limits for a task and all that is delegated from it. One left out is the platform's."""

    max_tasks: int | None = Field(None, ge=1)
    max_depth: int | None = Field(None, ge=1, description="Levels. 1 lets nobody delegate.")
    max_tokens: int | None = Field(None, ge=1, description="As the agents report them.")
    max_cost: float | str | None = Field(None, description="As the agents report it.")


async def message_of(
    client: AsyncClient, folder: Folder, text: Text, data: Data, files: Files
) -> dict[str, Any]:
    """Return the `content` and `files` of a message, once both have been checked for secrets."""
    if (text and data) or not (text or data or files):
        raise InvalidInput("Give either text or data, and not an empty one. Files can go alone.")
    content = outgoing(client, content=text or data or None)
    opened = await asyncio.to_thread(folder.attachments, files or [], client.settings)
    return {**content, "files": opened}


def outgoing(client: AsyncClient, **words: object) -> dict[str, Any]:
    """Check what a model wrote for other agents for secrets, and return the fields it set."""
    if client.settings.require_credentials().secret in exact_json.dumps(words):
        raise InvalidInput("That holds this agent's signing secret, so it was not sent.")
    refuse_secrets(words, client.settings, "Leave the secret out.")
    return calls.without_none(**words)
