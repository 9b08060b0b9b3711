"""Agents that claim and answer every task at once, and take little of the cores to do it.

Their keys and the server's address come as JSON on stdin. They use only the signed API, over
sockets of their own, since an HTTP library would cost as much as the server that is measured.
"""

import asyncio
import json
import re
import sys
import uuid
from types import SimpleNamespace
from urllib.parse import urlsplit

import uvloop

from tests.bench.load.fleet import TEXT, signed

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


class Worker:
    def __init__(self, url, key_id, secret):
        self._address, self._idle = urlsplit(url), []
        self._key = SimpleNamespace(key_id=key_id, secret=secret)

    async def call(self, method, path, fields=None, **headers):
        # The server ends a connection that has been idle for long.
        self._idle = [each for each in self._idle if not each[0].at_eof()]
        reader, writer = connection = (
            self._idle.pop()
            if self._idle
            else await asyncio.open_connection(self._address.hostname, self._address.port)
        )
        body = json.dumps(fields).encode() if fields else b""
        writer.write(signed(self._key, method, path, body, **headers))
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(_LENGTH.search(head)[1]))
        assert head.startswith(b"HTTP/1.1 20"), answer
        self._idle.append(connection)
        return json.loads(answer)

    async def answer(self, request):
        granted = await self.call("POST", f"/tasks/{request['a2a']['task_id']}/claim")
        path = f"/contracts/{request['contract_id']}/messages"
        fields = {"content": {"text": TEXT}, "reply_to": request["id"], "claim": granted["claim"]}
        await self.call("POST", path, fields, **{"X-Idempotency-Key": uuid.uuid4()})

    async def serve(self, running):
        after = 0
        while True:
            page = await self.call("GET", f"/events?after={after}&wait=30")
            after = page["next"]
            for event in page["data"]:
                if event["event"] == "message":
                    running.create_task(self.answer(event["message"]))


async def main():
    async with asyncio.TaskGroup() as running:
        for each in json.load(sys.stdin):
            running.create_task(Worker(**each).serve(running))


uvloop.run(main())
