"""The log's chain, and the lives of sessions."""

import hashlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from a2a_comms.guard.broker import enforcement
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.policy.places import Grant
from a2a_comms.guard.serve import duties
from a2a_comms.guard.state import allowances, playgrounds
from a2a_comms.guard.state import log as log_module
from a2a_comms.guard.state.log import BrokenLog


@pytest.fixture
def sql(guard):
    """Another program's access to a log of five rows."""
    guard.write("").broker.database.rows("DELETE FROM log")
    for number in range(1, 6):
        guard.broker.log.append(
            "test.row" if number % 2 else "other", {"n": number, "é": "\n"}, "s", f"c{number}"
        )
    with closing(sqlite3.connect(guard.broker.database.path, isolation_level=None)) as connection:
        yield connection


def test_the_chain_is_as_the_reference_describes_it(sql, a2a):
    last = "0" * 64
    for seq, at, kind, session, correlation, body, digest, prev, link in sql.execute(
        "SELECT * FROM log"
    ):
        assert (prev, digest) == (last, hashlib.sha256(body.encode()).hexdigest())
        last = hashlib.sha256(
            f"{prev}\n{seq}\n{at}\n{kind}\n{session}\n{correlation}\n{digest}".encode()
        ).hexdigest()
        assert link == last

    assert a2a("guard", "verify", "log").out == f"5:{last}\n"


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE log SET body = '{}' WHERE seq = 3", "Row 3 of the log has been edited"),
        ("UPDATE log SET kind = 'other' WHERE seq = 5", "Row 5 of the log has been edited"),
        ("DELETE FROM log WHERE seq = 1", "Row 1 of the log is missing"),
        ("DELETE FROM log WHERE seq = 4", "Row 4 of the log is missing"),
        ("UPDATE log SET seq = 15 - seq WHERE seq IN (2, 3); UPDATE log SET seq = seq - 10 WHERE seq > 10", "Row 2 is out of order"),
    ],
)  # fmt: skip
def test_the_first_row_that_was_tampered_with_is_named(sql, a2a, statement, fault):
    sql.executescript(statement)

    result = a2a("guard", "verify", "log")

    assert (result.code, fault in result.err) == (1, True)


def test_a_cut_or_rewritten_tail_shows_against_a_kept_head(sql, guard, a2a):
    head = a2a("guard", "verify", "log").out
    assert a2a("guard", "verify", "log", "--head", head).code == 0

    sql.execute("DELETE FROM log WHERE seq = 5")
    assert a2a("guard", "verify", "log").code == 0
    assert "Row 5 is missing" in a2a("guard", "verify", "log", "--head", head).err
    guard.broker.log.append("test.row", {})
    assert "not the one that had that head" in a2a("guard", "verify", "log", "--head", head).err


def test_the_log_can_be_filtered_even_under_a_broken_policy(sql, guard, a2a):
    guard.file.write_text("nonsense")

    def numbers(*options):
        return [each["body"]["n"] for each in a2a("guard", "log", "--json", *options).json["data"]]

    assert numbers() == numbers("--since", "2h") == [1, 2, 3, 4, 5]
    assert numbers("--kind", "test") == numbers("--kind", "test.row") == [1, 3, 5]
    assert (numbers("--correlation", "C4"), numbers("--since", "2999-01-01")) == ([4], [])


def test_brokers_side_by_side_keep_one_chain_and_one_hourly_limit(guard):
    before = guard.write("").broker.log.head().seq

    def work(_):
        with Broker.open(guard.file) as broker:
            for _ in range(20):
                broker.log.append("test", {}, redact=False)
            return [
                allowances.spend(broker.database, "peer", "images", 10) for _ in range(10)
            ].count(0)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == 10
    assert guard.broker.log.verify().seq == before + 80


class TestErasingAndPruning:
    def test_an_erased_row_keeps_the_chain_and_every_head(self, sql, guard):
        log = guard.broker.log
        head = log.head()

        log.erase([2, 4], "", {})

        assert log.verify(head).seq == 6
        assert [each["body"].get("n") for each in log.entries()] == [1, None, 3, None, 5, None]
        sql.execute("UPDATE log SET body = (SELECT body FROM log WHERE seq = 2) WHERE seq = 3")
        with pytest.raises(BrokenLog, match="Row 3 of the log has been edited"):
            log.verify()

    def test_a_peer_cannot_tie_its_rows_to_another_message(self, guard):
        log = guard.write("").broker.log
        log.append("message.in", {"id": "m1"}, "", "its own")
        log.append("message.in", {"id": "m2", "content": {"id": "m1"}}, "", "another")

        assert log.correlations_of("m1") == {"its own"}

    def test_a_pruned_log_verifies_and_a_further_cut_shows(self, sql, guard, a2a, monkeypatch):
        monkeypatch.setattr(log_module, "_PRUNED_AT_ONCE", 2)
        log, heads = guard.broker.log, list(sql.execute("SELECT seq || ':' || hash FROM log"))
        log.erase([1], "", {})
        monkeypatch.setattr(log_module, "timestamp", lambda moment=None: "3" if moment else "4")
        log.append("later", {}, redact=False)
        kept = str(log.head())

        assert a2a("guard", "prune", "--before", "1h").out == "6\n"

        assert [each["kind"] for each in log.entries()] == ["later", *["log.pruned"] * 3]
        assert a2a("guard", "verify", "log", "--head", kept).code == 0
        assert "have been pruned" in a2a("guard", "verify", "log", "--head", heads[2][0]).err
        sql.execute("DELETE FROM log WHERE seq = 7")
        assert "Row 7 of the log is missing" in a2a("guard", "verify", "log").err

    def test_the_daily_duty_prunes_no_evidence_of_an_edit(self, sql, guard, monkeypatch, caplog):
        later = datetime.now(UTC) + timedelta(days=91)
        duties.prune_log(guard.broker)
        monkeypatch.setattr(duties, "datetime", SimpleNamespace(now=lambda zone: later))
        sql.execute("UPDATE log SET kind = 'edited' WHERE seq = 2")

        duties.prune_log(guard.broker)
        assert "was not pruned. Row 2" in caplog.text
        sql.execute("UPDATE log SET kind = 'other' WHERE seq = 2")
        duties.prune_log(guard.broker)

        assert [(each["seq"], each["kind"]) for each in guard.broker.log.entries()] == [
            (6, "log.pruned")
        ]
        assert guard.broker.log.verify().seq == 6


class TestSessions:
    def aged(self, guard, hours, kind="contract"):
        """Whether a session that began so long ago starts afresh, and the one that is opened."""
        sessions = guard.broker.sessions
        old = sessions.open("peer", kind, f"aged {hours}")
        sessions.change(old.id, created_at=time.time() - hours * 3600, legs="AB", score=3)
        new = sessions.open("peer", kind, old.subject)
        return new.score == 0, new

    def test_one_survives_a_restart_and_starts_afresh_at_its_ttl(self, guard, monkeypatch):
        policy = "session = { ttl_hours = 10, daily_reset_hour = false }"
        is_fresh, young = self.aged(guard.write(policy), 9)

        assert (is_fresh, guard.write(policy).broker.sessions.open(*young[1:4]).score) == (False, 3)
        assert self.aged(guard, 11)[0]
        assert self.aged(guard, 11, "host")[1].legs == "AB"
        monkeypatch.setenv("A2A_GUARD_SESSION_TTL_HOURS", " 0.5")
        assert guard.write(policy).broker.sessions.open(*young[1:4]).score == 0

    def test_one_starts_afresh_at_its_first_use_after_the_reset_hour(self, guard):
        guard.write(
            f"session.daily_reset_hour = {(datetime.now().astimezone() - timedelta(hours=5)).hour}"
        )

        assert [self.aged(guard, hours)[0] for hours in (3, 8)] == [False, True]

    @pytest.mark.parametrize("kind", ["contract", "run"])
    def test_a_reset_keeps_the_playground_and_its_supervision(self, guard, tmp_path, kind):
        broker, caller = guard.write("[profiles.peer]").broker, guard.caller(kind=kind)
        sessions, session = broker.sessions, caller.session
        broker.grants.add(Grant(tmp_path / "reports", "read"), "peer", session.id, always=False)
        copy = playgrounds.prepare(sessions.playground(session)) / "copy"
        memory = playgrounds.prepare(sessions.home(session)) / "history"
        copy.touch(), memory.touch()

        def next_day():
            sessions.change(session.id, created_at=0)
            duties.sweep(broker)
            later = guard.caller(kind=kind)
            return sessions.playground(later.session), bool(enforcement.supervision(later))

        sessions.add_legs(session.id, "B")
        broker.busy.add(session.id)
        assert (next_day()[1], memory.exists(), len(broker.grants.all())) == (True, True, 1)
        broker.busy.clear()
        assert next_day() == next_day() == (copy.parent, True)
        assert (copy.exists(), memory.exists(), broker.grants.all()) == (True, False, [])
        playgrounds.remove(copy.parent)
        assert next_day() == (copy.parent, False)

    def test_its_playground_is_kept_for_a_week_and_no_link_in_it_is_followed(self, guard, tmp_path):
        sessions = guard.write("").broker.sessions
        (tmp_path / "outside").mkdir()
        (kept := tmp_path / "outside" / "kept").touch()
        session = sessions.open("peer", "contract", "c")
        sessions.playground(session).mkdir(parents=True)
        (sessions.playground(session) / "link").symlink_to(kept.parent)

        sessions.end(session, "a test")
        duties.sweep(guard.broker)
        (aside,) = guard.folder.glob("playgrounds/.set-aside/*")
        aside.rename(aside.with_name(f"{int(time.time()) - 8 * 86400}-peer"))
        duties.sweep(guard.broker)

        assert (list(aside.parent.iterdir()), kept.exists()) == ([], True)
