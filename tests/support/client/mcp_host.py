"""Calling the tools of `a2a mcp` with the `mcp` package's own client."""

import asyncio
import json

import pytest
from mcp import Client as Host

from a2a_comms import AsyncClient
from a2a_comms.mcp import server


async def call(host, tool, **arguments):
    """A tool's structured result, or the text of its refusal."""
    result = await host.call_tool(tool, arguments)
    if result.is_error:
        return result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


@pytest.fixture
def use(instance, alpha):
    """Calls one tool as alpha, in this process."""

    async def run(tool, agent=alpha, folder=None, **arguments):
        async with (
            AsyncClient(instance.url, agent.key_id, agent.secret, max_wait=0) as client,
            Host(server.build(client, folder)) as host,
        ):
            return await call(host, tool, **arguments)

    return lambda tool, **arguments: asyncio.run(run(tool, **arguments))


def outside_untrusted(result):
    if isinstance(result, dict):
        return [outside_untrusted(value) for key, value in result.items() if key != "untrusted"]
    return list(map(outside_untrusted, result)) if isinstance(result, list) else result
