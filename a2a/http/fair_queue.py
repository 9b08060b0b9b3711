"""Whose request is served next, and whose is turned away when too many wait.

Addresses take turns, and within an address so do the credentials that its requests name. A
credential is not verified yet, so the address comes first: a client that names another's key, or
many keys, uses up only its own address's share.
"""

import asyncio
from collections import Counter, deque

from core.refusals import Code, Refusal

# A flooding client waits for its answers, so these pauses slow it and nobody else.
OVER_LIMIT_SECONDS = 0.05
SHED_SECONDS = 0.1

Sender = tuple[str, str]  # These are an address and a credential.
Turns = deque[asyncio.Future[bool]]  # Each future is told whether its request may go ahead.


class FairQueue:
    def __init__(self, threads: int, max_waiting: int, *, more_places: int = 0) -> None:
        self._free = threads + more_places
        self._max_per_sender = max(threads - 1, 1)  # One thread is always left for others.
        self._room = max_waiting
        self._served: Counter[Sender] = Counter()
        self._waiting: dict[str, dict[str, Turns]] = {}  # Both keep the order of turns.

    async def enter(self, sender: Sender) -> None:
        """Wait for the request's turn, or refuse if it is shed. Call `leave` afterwards."""
        if self._free and self._served[sender] < self._max_per_sender:
            self._admit(sender)
            return
        address, credential = sender
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(address, {}).setdefault(credential, deque()).append(turn)
        self._room -= 1
        if self._room < 0:
            self._shed()
        try:
            may_go = await asyncio.shield(turn)
        except asyncio.CancelledError:
            if not turn.done():
                self._remove(sender, turn)
            elif turn.result():
                self.leave(sender)
            raise
        if not may_go:
            await asyncio.sleep(SHED_SECONDS)
            message = "The server is overloaded, and did nothing with this request. Try again."
            raise Refusal(Code.UNAVAILABLE, message, part="capacity")

    def leave(self, sender: Sender, *, over_limit: bool = False) -> None:
        """Free the place at once. A sender that is over its limit gets its share back later."""
        self._free += 1
        if over_limit:
            asyncio.get_running_loop().call_later(OVER_LIMIT_SECONDS, self._give_back, sender)
            self._admit_next()
        else:
            self._give_back(sender)

    def _give_back(self, sender: Sender) -> None:
        self._served[sender] -= 1
        if not self._served[sender]:
            del self._served[sender]
        self._admit_next()

    def _admit_next(self) -> None:
        while self._free and (chosen := self._next()):
            address, credential = chosen
            queues = self._waiting[address] = self._waiting.pop(address)
            queue = queues[credential] = queues.pop(credential)
            self._admit(chosen)
            self._remove(chosen, queue[0]).set_result(True)

    def _next(self) -> Sender | None:
        for address, queues in self._waiting.items():
            for credential in queues:
                if self._served[address, credential] < self._max_per_sender:
                    return address, credential
        return None

    def _admit(self, sender: Sender) -> None:
        self._free -= 1
        self._served[sender] += 1

    def _shed(self) -> None:
        """Refuse the newest request of the sender that has the most waiting."""
        waiting = self._waiting
        address = max(waiting, key=lambda each: sum(map(len, waiting[each].values())))
        credential, queue = max(waiting[address].items(), key=lambda each: len(each[1]))
        self._remove((address, credential), queue[-1]).set_result(False)

    def _remove(self, sender: Sender, turn: "asyncio.Future[bool]") -> "asyncio.Future[bool]":
        address, credential = sender
        queues = self._waiting[address]
        queues[credential].remove(turn)
        if not queues[credential]:
            del queues[credential]
        if not queues:
            del self._waiting[address]
        self._room += 1
        return turn
