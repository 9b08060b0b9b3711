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
        """Cut the connections of the next writes, one at each of these moments.

        Only the answer to a write that is done is worth losing, since its retry could double it.
        So that cut passes over writes without a key, and over the refusals of an outage.
        """
        self._to_cut.extend(moments)

    def _take(self, moment):
        """Whether the next cut is at this moment. If so, it is used up."""
        is_due = self._to_cut[:1] == [moment]
        if is_due:
            del self._to_cut[0]
        return is_due

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _close(self):
        self._server.close()
        relays = asyncio.all_tasks() - {asyncio.current_task()}
        for task in relays:
            task.cancel()
        await asyncio.gather(*relays, return_exceptions=True)

    async def _relay(self, from_agent, to_agent):
        is_cut = has_key = False

        async def requests():
            nonlocal is_cut, has_key
            while data := await from_agent.read(65536):
                if data.startswith((b"POST ", b"PUT ")):
                    has_key = b"x-idempotency-key:" in data.lower()
                    is_cut = self._take(AFTER_REQUEST)
                to_server.write(data)
                if is_cut and data.endswith(b"}"):
                    return

        async def answers():
            nonlocal is_cut, has_key
            while data := await from_server.read(65536):
                is_done, has_key = has_key and data.startswith(b"HTTP/1.1 2"), False
                if is_cut := is_cut or (is_done and self._take(BEFORE_ANSWER)):
                    return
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
        self.cut_so_far += is_cut
        to_agent.close()
