"""Lets a test speak through a framework's client: a line of JSON in, and a line out."""

import asyncio
import json
import sys

import httpx


def serve(conversation_type):
    """A line names a conversation and has the parts to send. The first one says how to connect."""

    async def main():
        conversations = {}
        while line := await asyncio.to_thread(sys.stdin.readline):
            turn = json.loads(line)
            try:
                if turn["id"] not in conversations:
                    http = httpx.AsyncClient(headers=turn["headers"], timeout=90)
                    conversations[turn["id"]] = conversation_type(turn["url"], http, turn["way"])
                seen = await conversations[turn["id"]].say(turn["parts"])
            except Exception as error:
                seen = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(seen), flush=True)

    asyncio.run(main())
