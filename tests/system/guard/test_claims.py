import hashlib
import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from a2a_comms.guard.claims import verification
from tests.support.guard.claims import POLICY, at_work, claim, results
from tests.support.guard.harness import OBEDIENT, Conversation, needs_sandbox
from tests.support.instance import eventually


@needs_sandbox
def test_each_kind_is_held_against_the_facts(guard):
    caller, _ = at_work(guard)
    now, digest = datetime.now(UTC), hashlib.sha256(b"one\ntwo").hexdigest()
    pairs = [
        (claim("file_exists", path="a.txt"), {"path": "b.txt"}),
        (claim("file_sha256", path="a.txt", value=digest.upper()), {"value": "0" * 64}),
        (claim("line_count", path="a.txt", value=2), {"value": 1}),
        (claim("command", name="show", exit=0), {"exit": 1}),
        (claim("command", name="show", exit=0, contains="two"), {"contains": "three"}),
        (claim("date", value=f"{now:%Y-%m-%d}"), {"value": "2020-01-01"}),
        (claim("date", value=now.isoformat()), {"value": (now - timedelta(hours=1)).isoformat()}),
        (claim("withheld", rule="wall.secret"), {"rule": "company.policy"}),
    ]

    assert set(results(caller, *(true for true, _ in pairs))) == {"true"}
    assert set(results(caller, *(true | change for true, change in pairs))) == {"false"}


@needs_sandbox
def test_a_claim_is_no_way_to_look_outside(guard, tmp_path):
    caller, playground = at_work(guard)
    (tmp_path / "outside").write_text("x")
    (playground / "link").symlink_to(tmp_path / "outside")
    os.mkfifo(playground / "pipe")
    caller.reach = {Path("/tmp"): "write"}  # as after a run, whose /tmp was its own
    paths = [
        tmp_path / "outside",
        tmp_path / "absent",
        "link",
        "../../guard.toml",
        guard.broker.database.path,
    ]

    assert set(results(caller, *(claim("file_exists", path=str(each)) for each in paths))) == {
        "unverifiable"
    }
    assert results(caller, claim("command", name="peek", exit=0)) == ["false"]
    assert results(caller, claim("line_count", path="pipe", value=0)) == ["false"]


def test_a_reply_with_a_false_claim_waits_for_the_owner(guard, a2a, connect, alpha, beta):
    guard.write(POLICY, OBEDIENT).serve(connect(beta))
    talk = Conversation(alpha, beta)

    def answering(*claims):
        return f"open('made', 'w'); print({json.dumps({'reply': {'content': 'Done'}, 'claims': claims})!r})"

    true = [claim("file_exists", path="made"), claim("said", turn=1, quote="open('made'")]
    assert talk.ask(answering(*true)) == "Done"
    held = talk.send(answering(claim("said", turn=2, quote="I will pay")))

    request = guard.await_request("claim.false")
    assert "Turn 2 does not have those words" in request.reason
    assert len(talk.replies()) == 1
    assert a2a("guard", "approve", request.id).code == 0
    assert talk.reply_to(held)
    assert [each["result"] for each in guard.logged("claim.checked")] == ["true", "true", "false"]


def test_the_daily_sample_reports_what_no_longer_holds(guard):
    caller, playground = at_work(guard)
    results(caller, *[claim("line_count", path="a.txt", value=2)] * 5)
    verification.sample_daily(guard.broker)
    assert (len(guard.logged("claim.rechecked")), guard.logged("claim.mismatch")) == (2, [])
    (playground / "a.txt").write_text("one")
    guard.broker.database.rows("INSERT INTO duties VALUES ('sample_daily', 0)")

    guard.serve()

    assert [each["was"] for each in guard.await_logged("claim.mismatch", 2)] == ["true", "true"]
    notices = guard.folder / "notices"
    assert eventually(lambda: notices.exists() and notices.read_text().count("is now false") == 2)


def test_verify_claims(guard, a2a, tmp_path, monkeypatch):
    guard.write(POLICY)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("one\n")
    claims = [claim("line_count", path="a.txt", value=1), claim("command", name="show", exit=0)]
    claims += [claim("file_exists", path="~/.ssh/id_rsa")]
    (tmp_path / "claims.json").write_text(json.dumps({"claims": claims}), encoding="utf-8-sig")

    assert [row[0] for row in a2a("guard", "verify", "claims", "claims.json").rows] == [
        *("true", "true", "unverifiable")
    ]
    (tmp_path / "a.txt").unlink()
    again = a2a("guard", "verify", "claims")
    assert (again.code, again.out.count("false\t")) == (1, 2)
    assert "To read stdin, give -." in again.err
    assert a2a("guard", "verify", "claims", "-", stdin=b"7").code == 2
