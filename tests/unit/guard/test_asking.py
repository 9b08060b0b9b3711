"""Requests, and the ways in which a person answers them."""

from concurrent.futures import ThreadPoolExecutor

from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.checks.tools.calls import Call, Kind
from tests.support.guard.asking import OPERATOR, decide, report

__all__ = ["decide", "report"]  # pytest finds these fixtures here


def test_a_yes_is_for_that_exact_call_in_that_session_and_good_once(guard, decide, a2a):
    guard.write(OPERATOR).serve()
    id = decide("rm a")["request"]

    assert decide("rm a")["request"] == id
    assert [row[:3] + row[5:] for row in a2a("guard", "requests").rows] == [
        [id, "open", "shell.destructive", "shell rm a"]
    ]
    assert a2a("guard", "approve", f" {id[:6].upper()}").code == 0
    assert decide("rm b")["verdict"] == decide("rm a", "other")["verdict"] == "ask"
    with ThreadPoolExecutor(8) as pool:
        assert (
            sorted(each["verdict"] for each in pool.map(decide, ["rm a"] * 8))
            == ["allow"] + ["ask"] * 7
        )
    assert "already used" in a2a("guard", "approve", id).err


def test_a_no_stands_and_a_request_that_has_expired_allows_nothing(guard, decide, a2a):
    guard.write(OPERATOR).serve()
    denied, approved, ignored = (decide(f"rm {name}")["request"] for name in "abc")
    a2a("guard", "deny", denied)
    a2a("guard", "approve", approved)
    assert decide("rm a")["verdict"] == "deny"

    guard.broker.database.rows("UPDATE requests SET expires_at = 1")

    assert decide("rm b")["verdict"] == "ask"
    assert "already expired" in a2a("guard", "approve", ignored).err


def test_a_session_has_at_most_five_open(guard, decide):
    guard.write(OPERATOR).serve()

    assert [decide(f"rm {number}")["rule"] for number in range(6)] == ["shell.destructive"] * 5 + [
        "ask.too_many"
    ]


def test_a_call_that_cannot_be_logged_is_denied(guard, decide):
    guard.write(OPERATOR).serve()
    assert decide("ls")["verdict"] == "notify"

    guard.broker.database.rows(
        "CREATE TRIGGER full BEFORE INSERT ON log BEGIN SELECT raise(ABORT, 'disk full'); END"
    )

    assert decide("ls")["rule"] == "log.failed"


def test_a_tool_that_is_merely_unlisted_is_no_sign_of_an_attack(guard):
    caller = guard.write("[profiles.peer]").caller()

    for _ in range(4):
        assert enforcement.judge(caller, Call(Kind.SUBAGENT, "Agent")).rule == "tool.unlisted"
    assert caller.session.score == 0
    enforcement.judge(caller, Call(Kind.READ, "Read", ("/etc/shadow",)))
    assert caller.session.score == 2


class TestPaths:
    def test_a_grant_is_checked_again_at_each_run(self, guard, report, a2a):
        guard.write("[profiles.peer]")
        (link := report.parent.with_name("link")).symlink_to(report.parent)

        for path in ("~", link):
            (guard.folder / "grants.toml").write_text(f'[[grant]]\npath = "{path}"')
            assert "through a link or overlaps a protected path" in a2a("guard", "run", "true").err
        assert guard.logged("run.started") == []
