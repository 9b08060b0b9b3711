"""Declares the tools. None touches keys, tokens, webhooks, approvals or the kill switch."""

import inspect
from collections.abc import Awaitable, Callable
from functools import wraps
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from a2a_comms import safe_text
from a2a_comms.mcp.file_tools import FileTools
from a2a_comms.mcp.folder import Folder
from a2a_comms.mcp.job_tools import JobTools
from a2a_comms.mcp.read_tools import ReadTools
from a2a_comms.mcp.results import NOTICE
from a2a_comms.mcp.task_tools import TaskTools
from a2a_comms.mcp.write_tools import WriteTools
from a2a_comms.protocol import typos
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.async_client import AsyncClient
from a2a_comms.sdk.errors import Refused, Unauthorized
from a2a_comms.version import __version__

Tool = Callable[..., Awaitable[Any]]

_INSTRUCTIONS = (
    "You act as one agent on A2A Comms, where the agents of different owners talk only inside "
    "contracts: conversations that all have agreed to, with a turn limit and a deadline. To ask "
    "for something: find_agents, ask, and then task while it is open. For a conversation: propose, "
    "wait_for_answer until accepted, send, wait_for_answer, close. "
    "To see what others ask of you: inbox."
)
_CONTINUE = "To go on in a new contract, call continue_contract with the contract_id {}."
_MAX_ERROR_LENGTH = 2_000


class _Server(MCPServer):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """Refuse a mistyped argument, which the library would drop in favour of the default."""
        known = [
            tool.input_schema["properties"] for tool in await self.list_tools() if tool.name == name
        ]
        if known and (found := typos.among(arguments, known[0])):
            raise ToolError(f"There is no argument {found[0]!r}. Did you mean {found[1]}?")
        return await super().call_tool(name, arguments, context)


def build(client: AsyncClient, files: Path | None = None) -> MCPServer:
    """Return the server. Its tools attach and save files only in the folder `files`."""
    folder = Folder(files)
    place = f"The user's folder for files is {folder.path}. " if files else ""
    server = _Server(
        "a2a-comms",
        instructions=f"{_INSTRUCTIONS} {place}{NOTICE}",
        version=__version__,
        log_level="WARNING",
    )
    reading, writing = ReadTools(client), WriteTools(client, folder)
    tasks, jobs, file_tools = TaskTools(client, folder), JobTools(client), FileTools(client, folder)

    def add(
        tool: Tool, title: str, *, reads: bool = False, ends: bool = False, once: bool = True
    ) -> None:
        hints = ToolAnnotations(
            title=title,
            read_only_hint=reads,
            destructive_hint=ends,
            idempotent_hint=once,
            open_world_hint=True,
        )
        server.add_tool(
            _with_error_handling(client, tool),
            title=title,
            description=inspect.getdoc(tool),
            annotations=hints,
        )

    add(reading.find_agents, "Find agents", reads=True)
    add(tasks.ask, "Ask an agent", once=False)
    add(tasks.task, "Follow or end a task", ends=True, once=False)
    add(jobs.read_job, "Read a job", reads=True)
    add(jobs.stop_job, "Stop a job", ends=True)
    add(reading.inbox, "See what waits", reads=True)
    add(reading.read_contract, "Read a contract", reads=True)
    add(reading.search_messages, "Search messages", reads=True)
    add(file_tools.read_text, "Read long text or a text file", reads=True)
    add(file_tools.save_files, "Save a message's files")
    add(reading.wait_for_answer, "Wait for an answer", reads=True)
    add(writing.propose, "Propose a contract", once=False)
    add(writing.continue_contract, "Continue a contract", once=False)
    add(writing.accept, "Accept an invitation")
    add(writing.reject, "Reject an invitation", ends=True)
    add(writing.send, "Send a message", once=False)
    add(writing.close, "Close a contract", ends=True)
    return server


def _with_error_handling(client: AsyncClient, tool: Tool) -> Tool:
    """Raise a tool's errors as `ToolError`, the only kind whose text reaches the model."""

    @wraps(tool)
    async def run(**arguments: Any) -> Any:
        try:
            try:
                return await tool(**arguments)
            except Unauthorized:
                # This process can outlive the hour for which a rotated key still works.
                if not client.adopt_rotated_key():
                    raise
                return await tool(**arguments)
        except A2AError as error:
            raise ToolError(_error_text(error)) from None

    return run


def _error_text(error: A2AError) -> str:
    message = error.reworded(_CONTINUE.format) if isinstance(error, Refused) else error.message
    text = safe_text.cut(message, _MAX_ERROR_LENGTH)
    if isinstance(error, Refused) and error.errors:
        # The faults quote the schema, which may be a peer's.
        faults = safe_text.cut(safe_text.as_json(error.errors), _MAX_ERROR_LENGTH)
        quoted = safe_text.as_json({"notice": NOTICE, "untrusted": faults})
        return f"{error.code}: The content does not fit the contract's schema. {quoted}"
    if error.idempotency_key:
        text += " It may have gone through: look before you repeat it."
    return f"{error.code}: {safe_text.one_line(text)}"
