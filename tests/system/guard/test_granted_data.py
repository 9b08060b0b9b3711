"""What lies outside a sandbox reaches no peer without the owner's yes, by any detour."""

import json

import pytest

from a2a_comms.guard.answering import replies
from a2a_comms.guard.policy.places import Grant
from a2a_comms.guard.state.sessions import CONTRACT
from tests.support.guard.harness import OBEDIENT, Conversation
from tests.support.guard.memory import POLICY, propose, seen_by, thread
from tests.support.instance import eventually


@pytest.fixture
def reports(tmp_path):
    (folder := tmp_path / "merger-with-gamma").mkdir()
    return folder


def test_memory_takes_it_only_to_sessions_that_are_supervised_too(guard, reports, a2a):
    grants = guard.write(POLICY).broker.grants

    def contract(name, peer="beta", is_granted=False):
        caller = guard.caller("peer", CONTRACT, name)
        caller.peers = (peer,)
        if is_granted:
            grants.add(Grant(reports, "read"), "peer", caller.session_id, always=False)
        return caller

    (entry,) = propose(contract("first", is_granted=True), thread("Sales rose"))
    supervised = contract("third", is_granted=True)

    assert seen_by(contract("second")) == seen_by(contract("other", "gamma", True)) == []
    assert seen_by(supervised) == ["Sales rose"]
    grants.revoke(None)
    assert "B" in supervised.session.legs
    assert a2a("guard", "memory", "list", "--trust", "sensitive").rows[0][0] == entry["memory_id"]
    a2a("guard", "memory", "promote", entry["memory_id"])
    assert seen_by(contract("second")) == ["Sales rose"]


def test_a_handler_carries_it_to_no_unsupervised_run_by_memory_or_by_the_next_day(
    guard, reports, connect, alpha, beta
):
    (file := reports / "q3.txt").write_text("Sales rose")
    granted, other = Conversation(alpha, beta), Conversation(alpha, beta)
    broker = guard.write('[profiles.peer]\nmemory = "shared"', OBEDIENT).serve(connect(beta)).broker
    session = guard.caller("peer", CONTRACT, granted.id).session
    broker.grants.add(Grant(reports, "read"), "peer", session.id, always=False)
    looking = """
        memory = http(os.environ["A2A_GUARD_URL"], "GET", "/v1/memory")["entries"]
        print([each["summary"] for each in memory], os.listdir("/dev/shm"), os.listdir())
    """

    granted.send(f"""
        text = open({str(file)!r}).read()
        open("/dev/shm/copy", "w").write(text), open("copy", "w").write(text)
        api("memory", entries=[dict(type="thread", id="a", summary=text, status="active")])
    """)
    guard.await_logged("run.ended")
    broker.sessions.change(session.id, created_at=0)

    assert other.ask(looking) == "[] [] []"
    granted.send(looking)
    assert guard.await_request("two.supervised").summary.endswith("['Sales rose'] [] ['copy']")
    assert (len(guard.logged("session.reset")), broker.grants.all()) == (1, [])


def test_a_reply_is_still_held_if_its_session_ends_before_it_is_cleared(
    guard, reports, connect, alpha, beta, monkeypatch
):
    talk, clear = Conversation(alpha, beta), replies.review
    broker = guard.write("[profiles.peer]", "print('Sales rose')").broker
    granted = guard.caller("peer", CONTRACT, talk.id).session
    broker.grants.add(Grant(reports, "read"), "peer", granted.id, always=False)

    def end_first(caller, message):
        broker.sessions.end(granted, "its time was up")
        return clear(guard.caller("peer", CONTRACT, talk.id), message)

    monkeypatch.setattr(replies, "review", end_first)
    guard.serve(connect(beta))
    talk.send("How are sales?")

    assert eventually(lambda: broker.requests.open() or talk.replies())
    assert [each.rule for each in broker.requests.open()] == ["two.supervised"]
    assert talk.replies() == []


def test_a_handler_is_not_told_where_a_link_outside_leads(
    guard, reports, tmp_path, connect, alpha, beta
):
    (link := tmp_path / "current").symlink_to(reports)
    talk = Conversation(alpha, beta)
    guard.write("[profiles.peer]", OBEDIENT).serve(connect(beta))

    answers = talk.ask(f"""
        path = {str(link)!r}
        print(json.dumps([api("access", path=path), api("decide", kind="read", paths=[path])]))
    """)
    notes = talk.ask("print(given['notes'])")

    assert [each["verdict"] for each in json.loads(answers)] == ["ask", "ask"]
    assert "has not answered yet" in notes
    assert reports.name not in answers + notes
    assert {each.path for each in guard.broker.requests.open()} == {str(reports)}
