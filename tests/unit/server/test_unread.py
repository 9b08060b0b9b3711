"""The bounds on answers that are read slowly or never."""

import asyncio
from contextlib import ExitStack
from uuid import uuid4

from a2a.http import sockets, streaming, unread
from a2a.http.unread import MEGABYTE, Reader

# Far less than the usual deadline, so a connection that closes within it was closed for a reason.
SOON = unread.READ_SECONDS / 2


def test_the_deadline_holds_without_the_systems_help(monkeypatch):
    closed, sent = [], []
    monkeypatch.setattr(unread, "READ_SECONDS", 0.01)
    monkeypatch.setattr(sockets, "close", lambda *which: closed.append(which))
    scope = {"server": ("127.0.0.1", "80"), "client": ("127.0.0.1", "1234")}

    async def never_done(message=None):
        sent.append(message)
        await asyncio.Event().wait()

    writer = streaming.BodyWriter(scope, never_done, Reader(None, ""), None)
    asyncio.run(asyncio.wait_for(writer.write(streaming.only(b"x" * MEGABYTE), never_done), SOON))

    assert closed == [(80, "127.0.0.1", 1234)]
    assert all(each["more_body"] for each in sent if each)


class TestBounds:
    @staticmethod
    def dropped(*answers):
        """Each is its owner, its credential and its megabytes. Gives the places of the dropped."""
        owners, places = {name: uuid4() for name, *_ in answers}, []
        with ExitStack() as stack:
            for place, (owner, credential, size) in enumerate(answers):
                reader = Reader(owners[owner], credential)
                holding = unread.tracking(reader, lambda place=place: places.append(place))
                stack.enter_context(holding).resize(size * MEGABYTE)
        return places

    def test_a_credential_loses_its_own_stalest_answers(self):
        assert self.dropped(("A", "1", 9), *[("A", "2", 10)] * 5) == [1, 2]

    def test_an_agent_loses_those_of_the_credential_that_holds_most(self):
        light = [("A", credential, 10) for credential in "123"]

        assert self.dropped(*light, ("A", "4", 15), ("A", "4", 15), ("A", "5", 10)) == [3]

    def test_a_process_loses_those_of_the_agent_that_holds_most(self):
        light = [(owner, "1", 25) for owner in "ABC"]

        assert self.dropped(*light, ("D", "1", 20), ("D", "2", 21), ("E", "1", 20)) == [4]

    def test_an_answer_that_is_alone_may_be_of_any_size(self):
        assert self.dropped(("A", "1", 200)) == []
