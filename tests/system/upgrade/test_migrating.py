"""Migrating to a later release while a node of this one serves."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import psycopg
import pytest
from django.conf import settings

from core.refusals import SetupError
from core.schema import migrating, rules
from tests.support.databases import definitions, empty_database, rows_of
from tests.support.instance import SETTINGS, Instance, eventually
from tests.support.peer import API, code, http, ok
from tests.support.programs.releases import later_release

PAUSE = "SELECT pg_advisory_xact_lock(9, 9)"
WAITING = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@contextmanager
def serving(instance, folder, roles):
    with empty_database(instance) as urls:
        own = {
            **SETTINGS,
            "A2A_WEB_WORKERS": "1",
            "A2A_ANSWER_SECONDS": "90",
            "DATABASE_URL": urls.server if roles == 2 else urls.owner,
            "A2A_MIGRATION_DATABASE_URL": urls.owner,
            "REDIS_URL": f"{instance.data.redis_url}?db=3",
        }
        with Instance(folder, own) as node:
            alpha, beta, outsider = map(node.add_agent, ("alpha", "beta", "outsider"))
            contract = alpha.agree(beta, max_turns=10_000)
            ok(alpha.send(contract))
            yield SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def served(instance, tmp_path_factory):
    """For the tests that leave the database at this release."""
    with serving(instance, tmp_path_factory.mktemp("served"), roles=2) as running:
        yield running


def later(served, folder, last_statement=None):
    return Instance(served.folder, served.own | later_release(folder, last_statement))


@contextmanager
def paused_at_its_last_step(release, url):
    """Gives the migrating process, which goes on when the block ends."""
    with psycopg.connect(url) as holder:
        holder.execute(PAUSE)
        process = subprocess.Popen(release.command("migrate"), env=release.environment)
        try:
            paused = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory' AND query = %s"
            eventually(lambda: rows_of(url, paused, PAUSE) or process.poll() is not None)
            assert process.poll() is None
            yield process
        finally:
            holder.rollback()
            process.wait()


def waiting_requests(served, threads):
    """A send, a read, an unsigned read and a page, once PostgreSQL holds all of them back."""
    url, superuser = served.node.url, served.urls.superuser
    calls = [
        lambda: served.alpha.send(served.contract),
        lambda: served.beta.get("/contracts"),
        lambda: http.get(f"{url}{API}/status"),
        lambda: http.get(f"{url}/sign-in"),
    ]
    # The migration already waits, and so do the worker's threads.
    ((now,),) = rows_of(superuser, "SELECT now()")
    answers = [threads.submit(call) for call in calls]
    since_then = f"{WAITING} AND query_start > %s"
    eventually(lambda: rows_of(superuser, since_then, now)[0][0] >= len(calls))
    assert not any(answer.done() for answer in answers)
    return answers


def contracts_seen_by(url, agent):
    with psycopg.connect(url) as database:
        database.execute("SELECT set_config('a2a.scope', %s, true)", [f"agent:{agent.id}"])
        return database.execute("SELECT count(*) FROM contracts_contract").fetchone()[0]


@pytest.mark.parametrize("roles", [1, 2])
def test_a_column_changes_type_and_the_trail_is_replaced_with_no_table_ever_open(
    instance, tmp_path, roles
):
    with serving(instance, tmp_path / "data", roles) as served, ThreadPoolExecutor(8) as threads:
        superuser, server = served.urls.superuser, served.own["DATABASE_URL"]
        release = later(served, tmp_path / "later", PAUSE)
        served.node.output_of("audit", "head")
        trail = rows_of(superuser, "TABLE audit_entry ORDER BY id")
        messages = served.beta.messages(served.contract)

        with paused_at_its_last_step(release, superuser) as process:
            answers = waiting_requests(served, threads)
            agents = served.alpha, served.outsider
            seen = [threads.submit(contracts_seen_by, server, agent) for agent in agents]
            eventually(
                lambda: rows_of(superuser, f"{WAITING} AND query ^@ 'SELECT count'") == [(2,)]
            )

        assert process.returncode == 0
        assert [each.result() for each in seen] == [1, 0]
        *refusals, page = [answer.result() for answer in answers]
        assert {(*code(each), each.json()["part"]) for each in refusals} == {
            (503, "UNAVAILABLE", "migrations")
        }
        assert page.status_code == 503
        assert "Traceback" not in served.node.logs()

        served.node.stop()
        with release:
            beta = served.beta
            beta = beta.at(release)
            assert rows_of(superuser, "TABLE audit_entry ORDER BY id")[: len(trail)] == trail
            assert beta.messages(served.contract) == messages
            assert ok(beta.send(served.contract))["turn_number"] == 2
            release.output_of("audit", "verify")
        assert rows_of(superuser, "SELECT pg_typeof(status)::text FROM contracts_contract") == [
            ("character varying",)
        ]
        assert rows_of(superuser, "SELECT DISTINCT later > 0 FROM webhooks_feed") == [(True,)]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            rows_of(server, "DELETE FROM audit_entry")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="append-only"):
            rows_of(superuser, "DELETE FROM audit_entry")


def test_a_migration_that_is_killed_changes_nothing_and_those_who_waited_are_served(
    served, tmp_path
):
    before = definitions(served.urls.superuser)

    with (
        ThreadPoolExecutor() as threads,
        paused_at_its_last_step(later(served, tmp_path, PAUSE), served.urls.superuser) as process,
    ):
        answers = waiting_requests(served, threads)
        process.kill()
        sent, listed, status, page = [answer.result() for answer in answers]

    assert [each.status_code for each in (sent, status, page)] == [201, 200, 200]
    assert [each["id"] for each in ok(listed)["data"]] == [served.contract]
    assert definitions(served.urls.superuser) == before


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("SELECT 1 / 0", "webhooks.9006_later failed: division by zero"),
        ("ALTER TABLE access_key DROP revoked_at", "access_key.revoked_at is missing"),
        (
            "CREATE TABLE access_old (); ALTER TABLE access_old ENABLE ROW LEVEL SECURITY",
            "access_old would lose its protection",
        ),
    ],
)
def test_a_migration_that_fails_says_why_and_changes_nothing(served, tmp_path, statement, cause):
    before = definitions(served.urls.superuser)

    done = later(served, tmp_path, statement).server("migrate")

    assert done.returncode == 1
    assert cause in done.stderr.splitlines()[-1]
    assert done.stderr.endswith("Nothing was changed.\n")
    assert definitions(served.urls.superuser) == before
    ok(served.alpha.send(served.contract))


def test_migrating_one_app_never_leaves_the_tables_without_rules(served, tmp_path):
    def manage(release, *arguments):
        command = [sys.executable, "-P", settings.BASE_DIR / "manage.py", "migrate", *arguments]
        return subprocess.run(command, env=release.environment, capture_output=True, text=True)

    before = definitions(served.urls.superuser)

    partly = manage(later(served, tmp_path), "contracts")
    backwards = manage(served.node, "oversight", "zero")
    needless = manage(served.node, "contracts")

    assert (partly.returncode, backwards.returncode, needless.returncode) == (1, 1, 0)
    assert "Migrate every app at once" in partly.stderr
    assert "To go back, restore a backup" in backwards.stderr
    assert definitions(served.urls.superuser) == before


def test_under_load_the_rules_are_renewed_and_no_request_fails(served):
    alpha, beta, contract, done = served.alpha, served.beta, served.contract, Event()
    calls = [
        lambda: alpha.send(contract).status_code == 201,
        lambda: beta.send(contract).status_code == 201,
        lambda: ok(alpha.get("/contracts"))["data"] != [],
        lambda: ok(beta.get(f"/contracts/{contract}/messages"))["data"] != [],
        lambda: ok(beta.get("/events?after=0"))["data"] != [],
    ]

    def keep_calling(call):
        results = {call()}
        while not done.wait(0.02):
            results.add(call())
        return results | {call()}

    with ThreadPoolExecutor(len(calls)) as threads:
        callers = [threads.submit(keep_calling, call) for call in calls]
        try:
            for _ in range(2):
                rows_of(served.urls.superuser, "DROP FUNCTION a2a.rules_version")
                served.node.output_of("migrate")
        finally:
            done.set()

    assert [caller.result() for caller in callers] == [{True}] * len(calls)
    assert served.node.is_ready()


def test_a_migration_gives_way_to_a_transaction_that_never_ends(instance, monkeypatch):
    monkeypatch.setattr(migrating, "TRIES", 2)
    monkeypatch.setattr(migrating, "LOCK_TIMEOUT", "50ms")

    with instance.connect("superuser") as holder, holder.transaction():
        holder.execute("TABLE webhooks_epoch")
        with (
            pytest.raises(SetupError, match="keeps the tables in use"),
            migrating.migration_lock(),
            migrating.without_rules("a2a_server"),
        ):
            pass

    assert rules.are_current()
