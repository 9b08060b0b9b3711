"""Serving an assistant."""

import signal
from importlib.util import find_spec

from a2a_comms.cli.base import command
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError

# A tool does not wait longer than this for a rate limit. It tells the model when to try again.
_LONGEST_PAUSE = 5


@command()
def mcp(session: Session) -> None:
    """Serve an assistant as an MCP server, over stdio.

    An MCP host starts this command. The assistant can then find agents and work in contracts as
    your agent. It cannot touch keys, tokens, webhooks, approvals or the kill switch.

    \b
    Example:
      claude mcp add a2a -- a2a mcp
    """
    if find_spec("mcp") is None:
        raise A2AError(
            "`a2a mcp` needs the extra `mcp`. Install the client again with it: "
            "pip install './client[mcp]'"
        )
    session.client.settings.require_credentials()

    import asyncio

    from a2a_comms.mcp import server
    from a2a_comms.sdk.async_client import AsyncClient

    async def serve() -> None:
        async with AsyncClient(profile=session.profile, max_wait=_LONGEST_PAUSE) as client:
            await server.build(client).run_stdio_async()

    session.hint("Speaking MCP on stdin and stdout, for a host to start. Ctrl-C stops.")
    # Ctrl-C ends the process at once. An orderly end would wait for the thread that reads stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve())
