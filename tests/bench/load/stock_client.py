"""The official client, as it comes. It runs in the SDK's own environment.

It asks each address in turn, and prints the seconds that each question took, as JSON.
"""

import asyncio
import json
import os
import sys
import time
from uuid import uuid4

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest

TEXT = "word " * 85
PAUSE_SECONDS = 0.1  # Each question finds the servers quiet.


async def ask(client, context_id=None):
    """Return the seconds until the whole answer had come, and the conversation's id."""
    await asyncio.sleep(PAUSE_SECONDS)
    started = time.perf_counter()
    message = Message(
        message_id=str(uuid4()), context_id=context_id, role=Role.ROLE_USER, parts=[Part(text=TEXT)]
    )
    events = [each async for each in client.send_message(SendMessageRequest(message=message))]
    seconds = time.perf_counter() - started
    assert "TASK_STATE_COMPLETED" in str(events[-1]), events
    given = [a for e in events for a in (*e.task.artifacts, e.artifact_update.artifact)]
    assert [part.text for each in given for part in each.parts] == [TEXT], events
    return seconds, events[0].task.context_id


async def main(rounds, *addresses):
    headers = {"Authorization": f"Bearer {os.environ['A2A_TOKEN']}"}
    config = ClientConfig(httpx_client=httpx.AsyncClient(headers=headers, trust_env=False))
    clients = [await create_client(each, client_config=config) for each in addresses]
    taken = [{"first": [], "later": []} for _ in clients]
    for _ in range(int(rounds)):
        for client, samples in zip(clients, taken, strict=True):
            seconds, context_id = await ask(client)
            samples["first"].append(seconds)
            samples["later"].append((await ask(client, context_id))[0])
    print(json.dumps(taken))


asyncio.run(main(*sys.argv[1:]))
