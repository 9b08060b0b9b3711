"""Agents attach, download, pass on and abandon files, while an admin redacts their messages."""

import random
import time
from collections import defaultdict, deque
from contextlib import suppress
from hashlib import sha256
from itertools import cycle

import httpx

from a2a_comms import NewFile, NotFound
from tests.support.browser import PASSWORD, Browser
from tests.support.peer import http

ATTACH_CHANCE = 0.04
UNUSED_SECONDS = 8  # The sweep removes an upload that no message has named by then.
PIECES, PIECE_BYTES = 5, 65_536
PAUSE_SECONDS = 0.2


class Files:
    def __init__(self, history, instance, seed):
        self._history, self._seed = history, seed
        self._to_redact = deque()
        # Every second message is redacted, so that a short drill has some of both kinds.
        self._redacts = cycle([False, True])
        # Each agent sends its latest files again, which races with their redaction.
        self._uploaded, self._received = (defaultdict(lambda: deque(maxlen=3)) for _ in range(2))
        self._abandoner = instance.add_agent("drill-abandoner")
        instance.server("operator", "add", "drill", "--admin", "--password-stdin", stdin=PASSWORD)
        self._admin = Browser(instance.url)
        self._admin.sign_in("drill")

    def choose(self, agent, dice):
        """Return the files for a send. The first send always has some."""
        if self._uploaded and dice.random() > ATTACH_CHANCE:
            return []
        return [self._choose_one(agent, dice) for _ in range(dice.randint(1, 2))]

    def _choose_one(self, agent, dice):
        earlier = [*self._uploaded[agent.id], *self._received[agent.id]]
        if earlier and dice.random() < 0.4:
            return dice.choice(earlier)
        size = dice.choice([0, 10, 3_000, 70_000, 70_000, 300_000])
        file = NewFile(dice.randbytes(size), "some bytes.bin")
        self._uploaded[agent.id].append(file)
        return file

    def may_be_gone(self, files, began):
        """Whether the platform may rightly have forgotten one of these files during a send."""
        redacted = {
            file["sha256"]
            for write in list(self._history.writes)
            if write.is_redacted
            for file in write.answer["files"]
        }
        passed_on = {file.sha256 for file in files if not isinstance(file, NewFile)}
        return bool(passed_on & redacted) or time.monotonic() - began > UNUSED_SECONDS

    def receive(self, peer, write, files):
        """Have the peer download what was sent. Only then may the message be redacted."""
        message = peer.client.message(write.contract_id, write.answer["id"])
        if {file.sha256 for file in message.files} != set(map(_digest, files)):
            self._history.failed_downloads.append(f"{write.token} has other files than were sent")
        for file in message.files:
            data = None
            with suppress(NotFound):
                data = peer.client.read_file(write.contract_id, file)
            if data is None or sha256(data).hexdigest() != file.sha256:
                self._history.failed_downloads.append(f"{file.sha256} of {write.token}")
            self._received[peer.id].append(file)
        if next(self._redacts):
            self._to_redact.append(write)

    def redact_until(self, stopping):
        while not stopping.wait(PAUSE_SECONDS):
            while self._to_redact and not stopping.is_set():
                write = self._to_redact.popleft()
                write.is_redacted = True
                while not self._redact(write):
                    time.sleep(PAUSE_SECONDS)

    def _redact(self, write):
        page = f"/contracts/{write.contract_id}/messages/{write.answer['id']}/redact"
        with suppress(httpx.TransportError):
            answer = self._admin.submit(page, reason="A drill")
            return answer.is_redirect or "already redacted" in answer.text
        return False

    def abandon_until(self, stopping):
        """Keep a slow upload under way, for every fault to meet. No message ever names one."""
        dice = random.Random(f"{self._seed} abandoner")
        while not stopping.wait(PAUSE_SECONDS):
            pieces = [dice.randbytes(PIECE_BYTES) for _ in range(PIECES)]
            signed = self._abandoner.build("PUT", f"/files/{sha256(b''.join(pieces)).hexdigest()}")
            headers = {**signed.headers, "content-length": str(PIECES * PIECE_BYTES)}
            body = _slowly(pieces, gives_up=dice.random() < 0.5)
            with suppress(httpx.TransportError, _GaveUp):
                answer = http.put(signed.url, headers=headers, content=body)
                if answer.status_code not in (201, 408, 503):
                    self._history.surprises.append(f"an upload: {answer.text}")
            self._history.abandoned_uploads += 1


class _GaveUp(Exception):
    pass


def _slowly(pieces, gives_up):
    for piece in pieces[:-1]:
        yield piece
        time.sleep(PAUSE_SECONDS)
    if gives_up:
        raise _GaveUp
    yield pieces[-1]


def _digest(file):
    return sha256(file.source).hexdigest() if isinstance(file, NewFile) else file.sha256
