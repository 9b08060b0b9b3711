"""Once an entry is sealed, not even a superuser changes it unnoticed."""

import hashlib
import io
import json
import shutil
import subprocess
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import psutil
import psycopg
import pytest
from django.db import connection, connections
from django.test import override_settings

from a2a import environment
from audit import signing_keys
from audit.models import COLUMNS as EXPORTED
from audit.seals import comparison, digests, faults, sealing, verification, worker
from audit.seals.heads import SignedHead
from core import background, redis
from core.actors import SYSTEM, Actor, Kind
from core.refusals import Refusal
from core.scopes import acting_as
from oversight.retention import pruning
from tests.support.instance import Instance, eventually
from tests.support.promises.trail import FILL, tamper
from tests.support.races import at_once

COLUMNS = "action, actor_kind, actor_name, details"
FORGED = "'key.issued', 'shell', 'root', '{}'"


@contextmanager
def attached_to(instance):
    """Point this process's services at another instance than the shared one."""

    def let_go():
        connections.close_all()
        redis.client.cache_clear()

    database, owner = (
        environment.database("DATABASE_URL", instance.data.database_url(role))
        for role in ("server", "owner")
    )
    keys = [instance.data.secrets()["encryption_keys"]]
    let_go()
    with (
        patch.dict(connection.settings_dict, database),
        patch.dict(connections["owner"].settings_dict, owner),
        override_settings(REDIS_URL=instance.data.redis_url, A2A_ENCRYPTION_KEYS=keys),
    ):
        try:
            yield
        finally:
            let_go()


@contextmanager
def not_restarting(instance):
    instance.pause_launcher()
    try:
        yield
    finally:
        instance.pause_launcher(False)


def running(folder, seal_seconds):
    return Instance(folder, {"A2A_WEB_WORKERS": "1", "A2A_SEAL_SECONDS": str(seal_seconds)})


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """An instance whose worker seals once, as it starts."""
    with running(tmp_path_factory.mktemp("seals"), 86_400) as started:
        eventually(lambda: started.redis.keys("a2a:audit:head:*"))
        yield started


@pytest.fixture
def own(idle):
    """A trail of 30 entries under three seals of ten. The id 15 was rolled back."""
    tamper(idle, "TRUNCATE audit_entry, audit_seal, audit_signingkey RESTART IDENTITY")
    idle.redis.flushall()
    with attached_to(idle):
        for before, after in [(10, 0), (4, 6), (10, 0)]:
            idle.sql(FILL, before)
            if after:
                idle.sql("SELECT nextval('audit_entry_id_seq')")
                idle.sql(FILL, after)
            sealing.seal_new()
        yield idle


def found(report):
    return [(fault.kind, fault.first_id, fault.last_id) for fault in report.faults]


def verdict(kept=None):
    return found(verification.verify(SYSTEM, kept))


def edit(entry_id):
    return f"UPDATE audit_entry SET actor_name = 'beta' WHERE id = {entry_id};"


def swap(one, other):
    move = "UPDATE audit_entry SET id = {1} WHERE id = {0};".format
    return move(one, -1) + move(other, one) + move(-1, other)


def insert(entry_id, at="now()"):
    return f"INSERT INTO audit_entry (id, at, {COLUMNS}) VALUES ({entry_id}, {at}, {FORGED});"


@pytest.mark.parametrize(
    "change",
    [
        "at = at + interval '1 microsecond'",
        "at = 'infinity'",
        "action = 'key.issued'",
        "actor_kind = 'system'",
        "actor_name = 'alpha '",
        "actor_id = NULL",
        "key_id = 'null'",
        "address = '192.0.2.1/31'",
        "request_id = ''",
        "agent_id = contract_id",
        "contract_id = NULL",
        """details = '{"turn": 7.0}'""",
    ],
)
def test_an_edit_to_any_column_names_its_entry(own, change):
    assert verdict() == []

    tamper(own, f"UPDATE audit_entry SET {change} WHERE id = 7")

    assert verdict() == [("edited", 7, 7)]


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("DELETE FROM audit_entry WHERE id = 1", [("deleted", 1, 1)]),
        ("DELETE FROM audit_entry WHERE id >= 19", [("deleted", 19, 31)]),
        (insert(15), [("inserted", 15, 15)]),
        (insert(0), [("inserted", 0, 0)]),
        (insert(10**12), [("inserted", 10**12, 10**12)]),
        (insert("DEFAULT", "now() - interval '1 hour'"), [("backdated", 32, 32)]),
        (swap(3, 25), [("reordered", 3, 3), ("reordered", 25, 25)]),
        ("UPDATE audit_entry SET id = 15 WHERE id = 3", [("reordered", 15, 15)]),
        ("DELETE FROM audit_seal WHERE number = 1", [("seal_removed", 1, 10)]),
        ("DELETE FROM audit_seal WHERE number = 2", [("seal_removed", 11, 21)]),
        ("UPDATE audit_seal SET statement = '{' WHERE number = 2", [("seal_edited", 11, 21)]),
        ("UPDATE audit_seal SET signature = 'é' WHERE number = 2", [("seal_edited", 11, 21)]),
        (
            "DELETE FROM audit_entry WHERE id = 11;"
            "UPDATE audit_seal SET listing = substr(listing, 41) WHERE number = 2",
            [("seal_edited", 11, 21)],
        ),
        (
            "INSERT INTO audit_seal SELECT 4, statement, kid, signature, listing FROM audit_seal WHERE number = 3",
            [("seal_edited", None, None)],
        ),
        (edit(25) + "DELETE FROM audit_seal WHERE number = 3", [("history_lost", 22, 31)]),
        (edit(5) + "TRUNCATE audit_seal, audit_signingkey", [("history_lost", 1, 31)]),
    ],
)
def test_a_change_is_named_and_later_seals_do_not_launder_it(own, statements, expected):
    tamper(own, statements)
    assert found(comparison.check()) == expected

    own.sql(FILL, 3)
    sealing.seal_new()
    own.redis.flushall()

    assert verdict() == expected


def test_a_second_entry_with_one_id_is_found_at_the_end_of_a_page(own):
    own.sql(FILL, digests.PAGE)
    last = sealing.seal_new().last_id

    tamper(own, "ALTER TABLE audit_entry DROP CONSTRAINT audit_entry_pkey;" + insert(last))
    try:
        assert found(comparison.check()) == [("inserted", last, last)]
    finally:
        tamper(own, "TRUNCATE audit_entry; ALTER TABLE audit_entry ADD PRIMARY KEY (id)")


def test_a_fault_is_named_across_pages_of_seals(own):
    for _ in range(comparison.SEALS_A_PAGE):
        own.sql(FILL, 1), sealing.seal_new()
    last_of_page = 31 + comparison.SEALS_A_PAGE - 3

    tamper(own, f"DELETE FROM audit_seal WHERE number = {comparison.SEALS_A_PAGE + 1};" + edit(56))
    tamper(own, f"DELETE FROM audit_entry WHERE id = {last_of_page}")

    assert verdict() == [
        ("deleted", last_of_page, last_of_page),
        ("seal_removed", last_of_page + 1, last_of_page + 1),
        ("edited", 56, 56),
    ]


def test_entries_that_waited_for_their_seal_are_counted(own):
    tamper(own, "TRUNCATE audit_entry, audit_seal;" + insert("DEFAULT", "now() - interval '3 min'"))
    own.redis.flushall(), own.sql(FILL, 1)

    report = verification.verify(SYSTEM)

    assert (found(report), report.entries, report.sealed_late) == ([], 2, 1)


def test_a_wrecked_trail_gives_a_bounded_report(own):
    own.sql(FILL, faults.MAX_KEPT)
    sealing.seal_new()

    tamper(own, "TRUNCATE audit_entry")

    report = comparison.check()
    assert found(report) == [("deleted", 1, 14), ("deleted", 16, faults.MAX_KEPT + 1)]
    assert report.has_more_faults


def test_an_open_transaction_holds_up_no_other_entry_and_its_own_is_sealed_later(own):
    with own.connect("superuser") as slow, own.connect("superuser") as failing:
        with slow.transaction(), failing.transaction(force_rollback=True):
            slow.execute(FILL, [1]), failing.execute(FILL, [1]), own.sql(FILL, 2)
            assert sealing.seal_new().entries == 32
        assert (found(comparison.check()), comparison.check().unsealed) == ([], 1)
        assert sealing.seal_new().entries == 33

    assert verdict() == []
    tamper(own, edit(32) + insert(33))
    assert verdict() == [("edited", 32, 32), ("inserted", 33, 33)]


def test_sealers_racing_each_other_and_the_writers_miss_nothing(own):
    writing = [True] * 4

    def write(slow_turn):
        with own.connect("superuser") as database:
            for turn in range(60):
                with database.transaction(force_rollback=turn % 5 == 0):
                    database.execute(FILL, [10])
                    database.execute("SELECT pg_sleep(%s)", [0.6 if turn == slow_turn else 0.01])
        writing.pop()

    def seal():
        head = None
        while writing:
            head = sealing.seal_new(head)
        connection.close()

    at_once(*(partial(write, turn) for turn in (1, 16, 31, 46)), seal, seal, seal)

    report = verification.verify(SYSTEM)
    assert (found(report), report.entries, report.unsealed) == ([], 30 + 4 * 48 * 10, 0)
    assert report.seals > 4


def test_seals_under_an_older_signing_key_still_verify(own):
    kept = SignedHead.of(sealing.seal_new())

    signing_keys.rotate(SYSTEM)

    assert verdict(kept) == []
    assert len(own.column("SELECT DISTINCT kid FROM audit_seal")) == 2


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("DELETE FROM audit_entry WHERE id > 21", ("history_lost", 22, 31)),
        (edit(5) + "TRUNCATE audit_seal", ("history_lost", 1, 31)),
        (edit(5) + "TRUNCATE audit_seal, audit_signingkey", ("foreign_head", None, None)),
    ],
)
def test_only_a_kept_head_exposes_a_loss_that_nobody_witnessed(own, statements, expected):
    kept = SignedHead.of(sealing.seal_new())

    tamper(own, "DELETE FROM audit_seal WHERE number = 3;" + statements)
    own.redis.flushall()

    assert verdict() == []
    assert verdict(kept) == [expected]


def test_the_commands_give_a_verdict_and_an_exit_code(own, tmp_path):
    own.sql(FILL, 1)
    file = tmp_path / "head.json"
    document = json.loads(own.output_of("audit", "head"))
    file.write_text(json.dumps(document, indent=4, sort_keys=True), "utf-16", newline="\r\n")

    whole = own.server("audit", "verify", "--head", str(file))
    tamper(own, edit(32))
    broken = own.server("audit", "verify", "--json")

    assert (whole.returncode, broken.returncode) == (0, 1)
    assert "whole: 31 entries under 4 seals. It holds the head" in whole.stdout
    assert "Verifying" in broken.stderr
    assert json.loads(broken.stdout)["faults"] == [
        {
            "kind": "edited",
            "message": "Entry 32 was edited after being sealed.",
            "first_id": 32,
            "last_id": 32,
        }
    ]


def test_a_wrong_head_file_is_not_taken_for_a_broken_trail(own):
    document = SignedHead.of(sealing.seal_new()).as_document()
    for wrong, cause in [
        ([], "not a head"),
        (signing_keys.jwks(), "not a head"),
        (document | {"seal": "3"}, "'seal' is missing or of the wrong type"),
        (document | {"seal": 2}, "signature is wrong"),
        (document | {"at": "\ud800"}, "signature is wrong"),
    ]:
        with pytest.raises(Refusal, match=cause):
            SignedHead.from_document(wrong, "head.json")

    cut = own.server("audit", "verify", "--head", "-", stdin=json.dumps(document)[:-9])

    assert cut.returncode == 1
    assert cut.stderr.startswith("stdin, line 1")
    assert verification.last_verification() is None


def test_any_operator_can_see_the_last_verification_and_the_newest_seal(own):
    member = Actor(Kind.OPERATOR, "member", own.column("SELECT gen_random_uuid()")[0])
    with pytest.raises(Refusal, match="Only an admin"):
        verification.verify(member)
    verification.verify(SYSTEM)
    assert verification.last_verification().is_whole
    tamper(own, edit(7))
    verification.verify(SYSTEM)

    with acting_as(member):
        last, seal = verification.last_verification(), sealing.newest()

    assert (last.is_whole, last.entries) == (False, 31)
    assert last.fault == "Entry 7 was edited after being sealed."
    assert seal.at > last.at


def test_a_forged_result_does_not_pass_for_the_last_verification(own):
    forge = """INSERT INTO audit_entry (at, action, actor_kind, actor_name, details)
        VALUES ({}, 'audit.verified', 'system', 'system', '{{"is_whole": true}}')""".format
    own.sql(forge("'2099-01-01'"))

    assert [kind for kind, *_ in verdict()] == ["postdated"]
    assert "dated" in verification.last_verification().fault
    own.sql(forge("now()"))
    assert "not the platform's own" in verification.last_verification().fault


def test_a_loss_that_only_a_head_shows_stays_until_a_head_passes(own):
    kept = SignedHead.of(sealing.seal_new())
    tamper(own, "DELETE FROM audit_seal WHERE number = 3; DELETE FROM audit_entry WHERE id > 21")
    with pytest.raises(Refusal, match="was changed"):
        SignedHead.from_document(kept.as_document() | {"kid": "damaged"}, "The file")
    assert own.server("audit", "head").returncode == 1
    own.redis.flushall()

    assert verdict(kept) != []
    assert (verdict(), verification.last_verification().is_whole) == ([], False)
    verdict(SignedHead.of(sealing.seal_new()))
    assert verification.last_verification().is_whole


def test_one_worker_takes_the_turn_to_verify_and_logs_a_fault(own, caplog):
    tamper(own, edit(7))

    worker.verify_if_due(), worker.verify_if_due()

    assert len(own.audit("action", "audit.verified")) == 1
    assert "not whole. Entry 7 was edited" in caplog.text


def test_a_database_that_takes_no_writes_still_gets_its_verdict(own):
    tamper(own, edit(7)), own.sql(FILL, 2)
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_read_only = on")

    report = verification.verify(SYSTEM)

    assert (found(report), report.unsealed) == ([("edited", 7, 7)], 2)


def test_a_declared_restore_is_no_fault(own):
    tamper(own, "DELETE FROM audit_seal WHERE number = 3; DELETE FROM audit_entry WHERE id > 21")

    own.output_of("audit", "restored")

    assert verdict() == []
    assert len(own.audit("action", "backup.restored")) == 1


def test_a_dump_verifies_in_another_cluster_where_the_worker_goes_on_without_redis(own, tmp_path):
    programs = Path(own.child("postgres").cmdline()[0]).parent

    def run(program, instance, *arguments, **options):
        command = [programs / program, "-d", instance.data.database_url("superuser"), *arguments]
        return subprocess.run(command, check=True, capture_output=True, **options).stdout

    def wait_for_the_worker():
        eventually(lambda: comparison.check().unsealed == 0)

    dump = run("pg_dump", own, "--clean", "--if-exists")
    shutil.copy(own.folder / "secrets.json", tmp_path)
    with running(tmp_path, 1) as other, attached_to(other):
        with not_restarting(other):
            other.child("a2a.server.worker").kill()
            run("psql", other, "--set=ON_ERROR_STOP=1", "--single-transaction", input=dump)
            other.sql("ALTER ROLE ALL SET timezone = 'Asia/Kathmandu'")
            other.redis.flushall()
        eventually(lambda: other.redis.keys("a2a:audit:head:*"))
        with not_restarting(other):
            psutil.Process(other.redis.info()["process_id"]).kill()
            other.sql(FILL, 1)
            wait_for_the_worker()
            assert found(comparison.check()) == []

            last = sealing.newest()
            tamper(other, f"{edit(last.last_id)} DELETE FROM audit_seal WHERE number > 3")

            wait_for_the_worker()
            assert found(comparison.check()) == [("history_lost", 32, last.last_id)]


class TestPruning:
    """These prune the entries up to 17, which is in the middle of the second seal."""

    @pytest.fixture
    def cutoff(self, own):
        return own.column("SELECT at FROM audit_entry WHERE id = 18")[0]

    @pytest.fixture
    def prune(self, cutoff):
        def run(progress=lambda *_: None, before=cutoff):
            file = io.BytesIO()
            with patch.object(background.Pacer, "REST", 0), patch.object(pruning, "AT_ONCE", 5):
                pruning.prune(SYSTEM, pruning.find(before), nullcontext(file), progress)
            return [json.loads(line)["id"] for line in file.getvalue().splitlines()]

        return run

    def oldest(self, instance):
        return instance.column("SELECT min(id) FROM audit_entry")[0]

    def test_the_command_exports_what_it_drops_and_the_trail_still_verifies(
        self, own, cutoff, tmp_path
    ):
        path, head = tmp_path / "old.jsonl", SignedHead.of(sealing.seal_new())
        command = "audit", "prune", "--before", cutoff.isoformat(), "-o", str(path)
        rows = own.sql("SELECT * FROM audit_entry WHERE id < 18 ORDER BY id")

        assert "would prune 16 entries" in own.output_of(*command, "--dry-run")
        assert (self.oldest(own), path.exists()) == (1, False)
        assert own.json_of(*command)["file"] == str(path)

        lines = [json.loads(line) for line in path.read_text().splitlines()]
        assert {tuple(line) for line in lines} == {EXPORTED}
        assert [(each["id"], each["details"]) for each in lines] == [
            (each["id"], each["details"]) for each in rows
        ]
        [entry] = own.audit("action", "audit.pruned")
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        assert entry["details"] == {"first_id": 1, "last_id": 17, "entries": 16, "sha256": digest}
        report = verification.verify(SYSTEM, head)
        assert (self.oldest(own), report.faults, report.pruned) == (18, (), 16)

        again = own.server("audit", "prune", "--before", "now", "-o", str(path))
        assert (again.returncode, self.oldest(own)) == (1, 18)
        assert "exists already" in again.stderr

    @pytest.mark.parametrize(
        ("statements", "expected"),
        [
            ("DELETE FROM audit_entry WHERE id = 18", [("deleted", 18, 18)]),
            ("DELETE FROM audit_entry WHERE id = 25", [("deleted", 25, 25)]),
            (insert(7), [("edited", 7, 7)]),
            (insert(15), [("inserted", 15, 15)]),
            ("DELETE FROM audit_seal WHERE number = 1", [("seal_removed", 1, 10)]),
        ],
    )
    def test_any_other_gap_or_change_is_still_found(self, own, prune, statements, expected):
        prune()
        own.sql(FILL, 3)
        assert verdict() == []

        tamper(own, statements)

        assert verdict() == expected

    def test_only_a_signed_seal_excuses_a_gap(self, own, prune):
        prune()
        tamper(
            own,
            "DELETE FROM audit_entry WHERE id = 18; INSERT INTO audit_seal"
            """ SELECT number + 1, replace(statement, '"pruned":17', '"pruned":18'), kid, signature,"""
            " listing FROM audit_seal ORDER BY number DESC LIMIT 1",
        )

        assert ("deleted", 18, 18) in found(comparison.check())

    def test_an_entry_that_was_changed_is_not_pruned(self, own, prune):
        tamper(own, edit(7))

        with pytest.raises(Refusal, match="Entry 7 was edited"):
            prune()
        assert verdict() == [("edited", 7, 7)]

    @pytest.mark.parametrize(("step", "exported"), [("Exported", 16), ("Dropped", 0)])
    def test_the_next_run_finishes_one_that_was_interrupted(self, own, prune, step, exported):
        def interrupt(name, *_):
            if name == step:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            prune(interrupt)
        assert (self.oldest(own), verdict()) == (1 if exported else 6, [])

        assert len(prune()) == exported
        assert (self.oldest(own), verdict()) == (18, [])

    def test_a_second_pruning_goes_on_where_the_first_ended(self, own, prune, cutoff):
        prune()

        assert prune(before=cutoff + timedelta(days=1))[:2] == [18, 19]
        assert verdict() == []

    def test_a_verification_that_a_pruning_overtakes_finds_no_fault(self, own, prune):
        pending = [prune]

        with patch.object(comparison, "SEALS_A_PAGE", 1):
            report = comparison.check(progress=lambda *_: pending and pending.pop()())

        assert (report.faults, report.pruned) == ((), 6)

    def test_a_role_that_both_owns_and_serves_can_prune_and_gains_no_right(self, own, prune):
        may_delete = "SELECT has_table_privilege('a2a_owner', 'audit_entry', 'DELETE')"
        own.sql("REVOKE DELETE ON audit_entry FROM a2a_owner")
        try:
            prune()
            assert (self.oldest(own), own.column(may_delete)) == (18, [False])
        finally:
            own.sql("GRANT DELETE ON audit_entry TO a2a_owner")

    def test_the_servers_role_cannot_drop_entries(self, own):
        with own.connect("server") as database, database.transaction(force_rollback=True):
            database.execute("SELECT a2a.enter('system')")
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                database.execute("SELECT a2a.drop_entries(1, 5)")
