"""A relay on loopback between the agents and the web server, whose connections can be cut."""

import asyncio
from contextlib import suppress
from threading import Thread

BEFORE_ANSWER, AFTER_REQUEST = "as the answer comes", "right after the request"


class Wire:
    def __init__(self, port):
        self._port = port
        self._loop = asyncio.new_event_loop()
        self._to_cut = []
        self.cut_so_far = 0
        self.repeats_answered = 0  # writes that the server had already done

    def __enter__(self):
        Thread(target=self._loop.run_forever, daemon=True).start()
        self._server = self._call(asyncio.start_server(self._relay, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    def __exit__(self, *_):
        self._call(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def cut(self, moments):
        """Cut the connections of the next writes, one at each of these moments."""
        self._to_cut.extend(moments)

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _close(self):
        self._server.close()
        relays = asyncio.all_tasks() - {asyncio.current_task()}
        for task in relays:
            task.cancel()
        await asyncio.gather(*relays, return_exceptions=True)

    async def _relay(self, from_agent, to_agent):
        moment = None

        async def requests():
            nonlocal moment
            while data := await from_agent.read(65536):
                if data.startswith((b"POST ", b"PUT ")) and self._to_cut:
                    moment = self._to_cut.pop()
                to_server.write(data)
                if moment == AFTER_REQUEST and data.endswith(b"}"):
                    return

        async def answers():
            while (data := await from_server.read(65536)) and not moment:
                self.repeats_answered += b"x-idempotency-replay: true" in data.lower()
                to_agent.write(data)

        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
            directions = [asyncio.create_task(each()) for each in (requests, answers)]
            await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
            for each in directions:
                each.cancel()
            await asyncio.gather(*directions, return_exceptions=True)
            to_server.close()
        self.cut_so_far += moment is not None
        to_agent.close()
