"""Whose request is served next, and whose is turned away when too many wait.

Addresses take turns, and within an address so do the credentials that its requests name. Neither
is proved yet, which is why the address comes first: naming another's key, or many keys, takes only
from one's own address's share.
"""

import asyncio
from collections import Counter, deque

from core.refusals import Code, Refusal

# A flood waits for its answers, so these pauses slow it at no cost to anybody else.
REST_SECONDS = 0.05
SHED_SECONDS = 0.1

Sender = tuple[str, str]  # an address and a credential
Lane = deque[asyncio.Future[bool]]  # each is told whether it may go


class FairQueue:
    def __init__(self, threads: int, most_waiting: int, *, more_places: int = 0) -> None:
        self._free = threads + more_places
        self._most_each = max(threads - 1, 1)  # one thread is always left for somebody else
        self._room = most_waiting
        self._served: Counter[Sender] = Counter()
        self._waiting: dict[str, dict[str, Lane]] = {}  # both in the order of their turns

    async def enter(self, sender: Sender) -> None:
        """Returns when it is the request's turn. Call `leave` afterwards."""
        if self._free and self._served[sender] < self._most_each:
            self._seat(sender)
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
        """The place is free at once, but a sender past its limit gets its share back later."""
        self._free += 1
        if over_limit:
            asyncio.get_running_loop().call_later(REST_SECONDS, self._give_back, sender)
            self._call_next()
        else:
            self._give_back(sender)

    def _give_back(self, sender: Sender) -> None:
        self._served[sender] -= 1
        if not self._served[sender]:
            del self._served[sender]
        self._call_next()

    def _call_next(self) -> None:
        while self._free and (chosen := self._next()):
            address, credential = chosen
            lanes = self._waiting[address] = self._waiting.pop(address)
            lane = lanes[credential] = lanes.pop(credential)
            self._seat(chosen)
            self._remove(chosen, lane[0]).set_result(True)

    def _next(self) -> Sender | None:
        for address, lanes in self._waiting.items():
            for credential in lanes:
                if self._served[address, credential] < self._most_each:
                    return address, credential
        return None

    def _seat(self, sender: Sender) -> None:
        self._free -= 1
        self._served[sender] += 1

    def _shed(self) -> None:
        """The newest request of whoever has most waiting."""
        waiting = self._waiting
        address = max(waiting, key=lambda each: sum(map(len, waiting[each].values())))
        credential, lane = max(waiting[address].items(), key=lambda each: len(each[1]))
        self._remove((address, credential), lane[-1]).set_result(False)

    def _remove(self, sender: Sender, turn: "asyncio.Future[bool]") -> "asyncio.Future[bool]":
        address, credential = sender
        lanes = self._waiting[address]
        lanes[credential].remove(turn)
        if not lanes[credential]:
            del lanes[credential]
        if not lanes:
            del self._waiting[address]
        self._room += 1
        return turn
