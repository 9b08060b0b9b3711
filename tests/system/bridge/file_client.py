"""Sends files with the official SDK, 1.x or 0.3, and prints the files of each agent's answer.

Its input is JSON with `headers`, the agents' `addresses`, and A2A 1.0's `parts` for the files.
"""

import asyncio
import json
import sys
import uuid
from importlib.metadata import version

import httpx
from a2a.client import ClientConfig, ClientFactory

from a2a import types

job = json.load(sys.stdin)


async def current(address, config):
    from a2a.client import create_client
    from google.protobuf.json_format import MessageToDict, ParseDict

    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": job["parts"]}
    client, parts = await create_client(address, config), []
    async for event in client.send_message(
        ParseDict({"message": message}, types.SendMessageRequest())
    ):
        for artifact in [*event.task.artifacts, event.artifact_update.artifact]:
            parts += map(MessageToDict, artifact.parts)
    return [[part["filename"], part["raw"]] for part in parts if "raw" in part]


async def legacy(address, config):
    parts = [
        {"file": {"bytes": part["raw"], "name": part["filename"], "mimeType": part["mediaType"]}}
        for part in job["parts"]
    ]
    message = types.Message(message_id=str(uuid.uuid4()), role="user", parts=parts)
    client = await ClientFactory.connect(address, config)
    task, _ = [event async for event in client.send_message(message)][-1]
    parts = [part.root for artifact in task.artifacts or () for part in artifact.parts]
    return [[part.file.name, part.file.bytes] for part in parts if part.kind == "file"]


async def main():
    ask = legacy if version("a2a-sdk").startswith("0.") else current
    config = ClientConfig(httpx_client=httpx.AsyncClient(headers=job["headers"], timeout=90))
    print(json.dumps([await ask(address, config) for address in job["addresses"]]))


asyncio.run(main())
