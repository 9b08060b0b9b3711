"""The official 1.x client. For each address it prints how a series of tasks ended, as JSON."""

import asyncio
import json
import os
import sys
from uuid import uuid4

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    TaskState,
)


def told(task):
    said = get_artifact_text(task.artifacts[0]) if task.artifacts else None
    state = TaskState.Name(task.status.state).removeprefix("TASK_STATE_")
    return [state, said or get_message_text(task.status.message)]


async def series(base):
    headers = {"Authorization": f"Bearer {os.environ['A2A_TOKEN']}"}
    http = httpx.AsyncClient(headers=headers, timeout=60, trust_env=False)
    client = await create_client(base, client_config=ClientConfig(httpx_client=http))

    async def send(text, **ids):
        message = Message(
            message_id=str(uuid4()), role=Role.ROLE_USER, parts=[Part(text=text)], **ids
        )
        events = [each async for each in client.send_message(SendMessageRequest(message=message))]
        return await client.get_task(GetTaskRequest(id=events[0].task.id))

    echoed = await send("Hello")
    asked = await send("ask", context_id=echoed.context_id)
    continued = await send("Paris", task_id=asked.id)
    failed, dropped = await send("fail"), await send("ask")
    cancelled = await client.cancel_task(CancelTaskRequest(id=dropped.id))
    return {
        "tasks": [told(each) for each in (echoed, asked, continued, failed, cancelled)],
        "contracts": [echoed.context_id, dropped.context_id],
    }


print(json.dumps([asyncio.run(series(base)) for base in sys.argv[1:]]))
