"""Which contracts share a session, whatever the platform says, and how long that is kept."""

import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest

from a2a_comms.guard.answering import continuing, long_texts
from a2a_comms.guard.answering.platform import Platform
from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.checks.tools.calls import ask
from a2a_comms.guard.claims import verification
from a2a_comms.guard.policy.places import Grant
from a2a_comms.guard.serve import duties
from a2a_comms.guard.state import conversations, playgrounds
from a2a_comms.guard.state.messages import Stage, StoredMessage
from a2a_comms.guard.state.requests import Status
from a2a_comms.sdk.errors import NotFound


class Shown(dict):
    """The contracts as a platform shows them, truly or not."""

    def __call__(self, id, peers="alpha", continues=None, conversation_id=None):
        agents = [SimpleNamespace(id=each, name=each) for each in ("own", *peers.split())]
        self[id] = SimpleNamespace(
            id=id,
            status="active",
            continues=continues,
            conversation_id=conversation_id or continues or id,
            participants=[SimpleNamespace(agent=each) for each in agents],
            expires_at=datetime.now(UTC) + timedelta(days=30),
        )
        return self[id]

    def contract(self, id):
        if id not in self:
            raise NotFound("No such contract.", 404, {})
        return self[id]


@pytest.fixture
def shown():
    return Shown()


@pytest.fixture
def broker(guard):
    return guard.write("[profiles.peer]").broker


@pytest.fixture
def platform(broker, shown):
    return Platform(broker, shown, SimpleNamespace(id="own"))


@pytest.fixture
def say(platform, broker, shown):
    """Stores a peer's next message in a contract, and gives its handler's caller and the message."""

    def store(id, text="hello", **about):
        contract = shown(id, **about) if about or id not in shown else shown[id]
        caller = platform.caller(contract, str(uuid4()))
        place = str(uuid4()), id, len(broker.messages.turns(id)) + 1, caller.peers[0], False
        message = StoredMessage(*place, "message", text, caller.correlation_id, Stage.DONE)
        broker.messages.add(message)
        return caller, message

    return store


def earlier(broker, message):
    return [each.content for each in broker.messages.before(message)]


def test_a_successor_gets_the_earlier_turns_and_all_that_restricts_the_session(
    say, broker, tmp_path
):
    first, _ = say("first", "one")
    broker.grants.add(Grant(tmp_path / "reports", "read"), "peer", first.session_id, always=False)
    before = broker.sessions.change(first.session_id, legs="ABC", score=7, escalated=True)
    denied, waiting = (enforcement.enforce(first, ask("a.rule", "Why"), e) for e in "ab")
    broker.requests.answer(denied.request, Status.DENIED, "terminal")

    continuing.end_contract(broker, "first")
    say("second", "two", continues="first")
    third, message = say("third", continues="second")

    assert earlier(broker, message) == ["one", "two"]
    assert third.session._replace(active_at=0) == before._replace(active_at=0)
    assert enforcement.supervision(third).rule == "two.supervised"
    assert (broker.grants.all(), broker.requests.get(waiting.request).status) == ([], "expired")
    assert enforcement.enforce(third, ask("a.rule", "Why"), "a").reason == "The owner said no."


@pytest.mark.parametrize("peers", ["mallory", "alpha mallory", "alpha"])
def test_a_link_to_other_parties_gives_nothing_of_theirs(say, guard, broker, shown, peers):
    theirs, _ = say("theirs", "private", peers="alpha gamma")
    shown("between", peers, continues="theirs")

    named, first = say("named", peers=peers, conversation_id="theirs")
    direct, second = say("direct", peers=peers, continues="theirs")
    indirect, third = say("indirect", peers=peers, continues="between")

    assert theirs.session_id not in {each.session_id for each in (named, direct, indirect)}
    assert [earlier(broker, each) for each in (first, second, third)] == [[], [], []]
    assert len(guard.logged("conversation.refused")) == 2


def test_a_link_reaches_no_session_of_another_profile_or_kind(say, guard):
    others = [guard.caller("operator", "host", "s"), guard.caller("peer", "host", "s")]

    caller, _ = say("first", continues="s")

    assert caller.session_id not in {each.session_id for each in others}


@pytest.mark.parametrize("is_placed", [True, False], ids=["known", "stored by the release"])
def test_a_contracts_id_is_not_served_again_for_other_parties(say, broker, is_placed):
    say("first")
    continuing.end_contract(broker, "first")
    if not is_placed:
        broker.database.rows("DELETE FROM contracts")

    with pytest.raises(continuing.OtherParties):
        say("first", peers="alpha mallory" if is_placed else "mallory")
    assert say("first", peers="alpha")[0].session.subject == "first"


def test_predecessors_that_the_guard_has_not_seen_are_read_and_a_circle_ends(say, shown):
    first, _ = say("first")
    shown("second", continues="first"), shown("ring", continues="round")

    assert say("third", continues="second")[0].session_id == first.session_id
    assert say("round", continues="ring")[0].session_id != first.session_id


def test_the_end_of_a_predecessor_takes_only_its_own_requests(say, broker, tmp_path):
    callers = say("first")[0], say("second", continues="first")[0]
    broker.grants.add(Grant(tmp_path / "a", "read"), "peer", callers[0].session_id, always=False)
    for each in callers:
        enforcement.enforce(each, ask("a.rule", "Why"), each.contract_id)

    continuing.end_contract(broker, "first")

    assert [each.status for each in broker.requests.all()] == ["withdrawn", "open"]
    assert len(broker.grants.all()) == 1


def test_a_successor_has_no_new_room_for_long_texts(say, broker, platform, monkeypatch):
    monkeypatch.setattr(long_texts, "MAX_CONVERSATION_BYTES", 150_000)
    say("first", text := "x" * 100_000)
    continuing.end_contract(broker, "first")
    say("second", continues="first"), say("other")
    platform.client.with_text = lambda message: message

    def is_read(id):
        message = SimpleNamespace(contract_id=id, content={"text": text}, files=())
        return bool(long_texts.fetch(platform, message))

    assert (is_read("second"), is_read("other")) == (False, True)


def test_a_claim_can_quote_a_predecessor_and_no_other_contract(say):
    say("first", "The price is 5"), say("other", "The price is 5", peers="gamma")
    caller, _ = say("second", continues="first")
    claim = {"kind": "said", "turn": 1, "quote": "price is 5"}
    claims = [claim, claim | {"contract_id": "first"}, claim | {"contract_id": "other"}]

    results = verification.check_all(caller, claims, caller.contract_id)

    assert [each.result for each in results] == ["false", "true", "unverifiable"]


class TestWhatIsKept:
    def ended(self, say, broker, id, file=None, **about):
        caller, _ = say(id, **about)
        folder = playgrounds.prepare(broker.sessions.playground(caller.session))
        if file:
            (folder / file).touch()
        continuing.end_contract(broker, id)
        return folder

    def test_a_conversation_waits_a_week_and_an_empty_playground_goes_at_once(self, say, broker):
        used, unused = self.ended(say, broker, "used", "work"), self.ended(say, broker, "unused")
        duties.sweep(broker)
        assert ((used / "work").exists(), unused.exists()) == (True, False)

        broker.database.rows("UPDATE contracts SET ended_at = ?", time.time() - 8 * 86400)
        duties.sweep(broker)

        assert (broker.sessions.current(), broker.messages.turns("used")) == ([], set())
        assert [each.name for each in used.parent.glob(".set-aside/*/*")] == ["work"]
        assert len(list(used.parent.glob(".set-aside/*"))) == 1

    def test_a_busy_peer_pushes_out_only_its_own(self, say, broker, monkeypatch):
        monkeypatch.setattr(conversations, "MAX_IDLE_BYTES", 3 * conversations.MIN_BYTES)
        self.ended(say, broker, "quiet", peers="gamma")
        say("open")
        for id in "abcd":
            self.ended(say, broker, id)

        duties.sweep(broker)

        assert {each.subject for each in broker.sessions.current()} == {"quiet", "open", "c", "d"}

    def test_a_long_conversation_keeps_its_last_turns_and_its_name(self, say, broker, monkeypatch):
        monkeypatch.setattr(conversations, "KEPT_TURNS", 2)
        for id, before in zip("abcd", [None, *"abc"], strict=True):
            self.ended(say, broker, id, text=id, continues=before)

        assert earlier(broker, say("e", continues="d")[1]) == ["c", "d"]
        with pytest.raises(continuing.OtherParties):
            say("a", peers="mallory")

    def test_an_invitation_that_came_to_nothing_leaves_nothing(self, platform, broker, shown):
        platform.caller(shown("rejected"), "")

        continuing.end_contract(broker, "rejected")

        assert (broker.sessions.current(), broker.conversations.contract("rejected")) == ([], None)
