"""Released migrations stay as they are, and a database that no release made is refused."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from django.conf import settings
from django.db import connections, transaction

from core.schema import inspection, rules
from tests.support.browser import PASSWORD
from tests.support.databases import database_alone, definitions, empty_database, every_row, rows_of
from tests.support.instance import SETTINGS, Instance
from tests.support.peer import API, http
from tests.support.programs.releases import RELEASED, Released, source_of

# From before the release. Its migrations have the released names, and make other tables.
UNRELEASED = "65fa6bf6dcc9761bc551d98c1a330c7f1f0624b4"
SMALL = {**SETTINGS, "A2A_WEB_WORKERS": "1"}


def test_no_released_migration_is_edited_or_removed():
    source = source_of(RELEASED)
    released = {
        file.relative_to(source): file.read_text() for file in source.glob("*/migrations/0*.py")
    }

    def today(path):
        return (file := settings.BASE_DIR / path).exists() and file.read_text()

    assert len(released) == 5
    changed = [str(path) for path, text in released.items() if today(path) != text]
    assert changed == [], "Databases and backups depend on these. Add a new migration instead."


def test_a_folder_from_before_the_release_gets_one_refusal_everywhere(tmp_path):
    old = Released(tmp_path / "data", SMALL | {"PYTHONPATH": str(source_of(UNRELEASED))})
    today, backup = Instance(old.folder, SMALL), tmp_path / "backup"
    with old:
        old.add_agent("alpha")
    with database_alone(old) as url:
        before = definitions(url), every_row(url)
    stopped = [["up", "--port=0"], ["migrate"], ["encryption-key", "rotate"]]
    running = [["migrate"], ["agent", "list"], ["agent", "add", "beta"], ["freeze", "--reason=x"]]
    running += [
        ["audit", "verify"],
        ["team", "list"],
        ["backup", str(backup), "--passphrase-stdin"],
    ]
    node = Instance(
        tmp_path / "unused",
        {
            "DATABASE_URL": old.data.database_url("server"),
            "REDIS_URL": old.data.redis_url,
            "A2A_ENCRYPTION_KEYS": old.data.secrets()["encryption_keys"],
            "A2A_SECRET_KEY": "s" * 32,
            "A2A_PUBLIC_URL": old.url,
        },
    )

    ends = [today.server(*arguments) for arguments in stopped]
    with database_alone(old) as url:
        ends += [today.server(*arguments, stdin=PASSWORD) for arguments in running]
        ends += [node.server("web", "--port=0"), node.server("worker")]
        manage = [sys.executable, settings.BASE_DIR / "manage.py", "migrate"]
        ends.append(subprocess.run(manage, env=today.environment, capture_output=True, text=True))
        checks = json.loads(today.server("doctor", "--json").stdout)["checks"]
        assert (definitions(url), every_row(url)) == before

    (found,) = [each for each in checks if each["check"] == "schema"]
    refusal = f"{found['detail']} {found['fix']}\n"
    assert {(each.returncode, each.stdout, each.stderr) for each in ends} == {(1, "", refusal)}
    assert refusal.startswith("This database matches no release of A2A Comms: the table contracts_")
    assert not backup.exists()
    assert not today.data.backups.exists()


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ("CREATE INDEX ON access_team (created_at); ALTER TABLE access_team ADD note text", None),
        ("DROP TABLE audit_tally", "the table audit_tally is missing"),
        ("ALTER TABLE audit_tally DROP stored", "the column audit_tally.stored is missing"),
        ("ALTER TABLE audit_tally ALTER stored TYPE numeric", "audit_tally.stored has another"),
        ("ALTER TABLE audit_tally ALTER stored DROP NOT NULL", "audit_tally.stored has another"),
        ("DROP INDEX audit_by_time", "audit_by_time is missing"),
        ("DELETE FROM django_migrations WHERE app = 'access'", "has a gap"),
        ("DROP TABLE django_migrations", "no applied migration makes its table"),
    ],
)
def test_a_change_by_hand_is_named_unless_it_only_adds(instance, change, difference):
    with transaction.atomic(using=rules.OWNER), connections[rules.OWNER].cursor() as cursor:
        cursor.execute(change)
        found = inspection.first_difference(rules.OWNER)
        transaction.set_rollback(True, using=rules.OWNER)

    assert difference in found if difference else found is None


def test_a_released_database_is_backed_up_and_migrated_while_released_nodes_serve(
    instance, tmp_path
):
    with empty_database(instance) as urls:
        own = SMALL | {"DATABASE_URL": urls.owner, "REDIS_URL": f"{instance.data.redis_url}?db=4"}
        today, done = Instance(tmp_path / "data", own), Event()
        with Released(today.folder, own) as release, ThreadPoolExecutor() as threads:
            alpha, beta = release.add_agent("alpha"), release.add_agent("beta")
            contract = alpha.agree(beta, max_turns=10_000)

            def keep_working(agent):
                answers = []
                while not done.wait(0.02):
                    answers += [agent.send(contract), agent.get(f"/contracts/{contract}/messages")]
                return answers

            workers = [threads.submit(keep_working, agent) for agent in (alpha, beta)]
            try:
                early = today.server("agent", "list")
                saving = ["backup", str(tmp_path / "backup"), "--passphrase-stdin"]
                assert today.server(*saving, stdin=PASSWORD).returncode == 0
                today.output_of("migrate")
            finally:
                done.set()
            answers = [answer for worker in workers for answer in worker.result()]
            assert http.get(f"{release.url}{API}/ready").json()["part"] == "migrations"

        assert "not migrated to this release yet" in early.stderr
        acknowledged = {each.json()["id"] for each in answers if each.status_code == 201}
        stored = {id for (id,) in rows_of(urls.superuser, "SELECT id::text FROM contracts_message")}
        assert acknowledged
        assert acknowledged <= stored
        assert all(each.json()["data"] for each in answers if each.status_code == 200)
        assert len(today.json_of("agent", "list")["data"]) == 2


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("SELECT", "A newer release has migrated"),
        ("DELETE FROM django_migrations WHERE app = 'oversight'", "matches no release"),
    ],
)
def test_an_unknown_migration_is_a_newer_releases_only_on_top_of_all_of_ours(
    instance, change, refusal
):
    with transaction.atomic(using=rules.OWNER), connections[rules.OWNER].cursor() as cursor:
        cursor.execute("INSERT INTO django_migrations VALUES (0, 'audit', '0002_other', now())")
        cursor.execute(change)
        with pytest.raises(inspection.UnknownSchema, match=f"{refusal}.*audit.0002_other"):
            inspection.require_known(rules.OWNER)
        transaction.set_rollback(True, using=rules.OWNER)
