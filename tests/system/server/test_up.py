"""Starting, stopping and recovering an instance, and what is said when it cannot start."""

import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support.browser import PASSWORD, Browser
from tests.support.instance import Instance, eventually, has_ended, unique
from tests.support.peer import code, http, ok
from tests.support.races import at_once

SMALL = {"A2A_WEB_WORKERS": "1"}


def port_of(instance):
    return urlsplit(instance.url).port


def failure(folder, *arguments, **settings):
    """Run a command that must fail, and give the one line that it says besides its progress."""
    done = Instance(folder, settings).server(*(arguments or ("up", "--port", "0")))
    (line,) = [line for line in done.stderr.splitlines() if not line.endswith("...")]
    assert done.returncode in (1, 3)
    assert not done.stdout
    return line


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """An instance to abuse, with default limits, under a private and awkward path."""
    folder = tmp_path_factory.mktemp("up") / ("a long name, with spaces & more " * 3).strip()
    settings = {**SMALL, "A2A_SWEEP_SECONDS": "1", "A2A_ANSWER_SECONDS": "6"}
    with Instance(folder, settings, from_nothing=True) as running:
        yield running


@pytest.fixture
def pair(own):
    return own.add_agent(unique("alpha")), own.add_agent(unique("beta"))


@contextmanager
def stopped(instance, program, number=signal.SIGKILL):
    store = instance.child(program)
    instance.pause_launcher()
    try:
        store.send_signal(number)
        eventually(lambda: has_ended(store))
        yield
    finally:
        instance.pause_launcher(False)
        eventually(instance.is_ready)


def test_the_printed_link_creates_one_admin(own):
    link = re.search(rf"{own.url}(/setup\?token=\S+)", own.banner)[1]
    browsers = {name: Browser(own.url) for name in ("first", "second")}
    first = browsers["first"]

    assert first.get("/").headers["Location"] == "/sign-in"
    assert first.get("/setup?token=guess").status_code == 404
    assert (
        "too common"
        in first.submit(link, username="x", password="password", password_again="password").text
    )
    assert "differ" in first.submit(link, username="x", password=PASSWORD, password_again="").text
    at_once(
        *(
            lambda name=name: browsers[name].submit(
                link, username=name, password=PASSWORD, password_again=PASSWORD
            )
            for name in browsers
        )
    )

    assert sorted(browser.is_signed_in for browser in browsers.values()) == [False, True]
    assert own.column(
        "SELECT is_admin FROM access_operator WHERE name = ANY (%s)", list(browsers)
    ) == [True]
    assert first.get(link).status_code == 404


def test_the_defaults_hold_and_a_forwarded_address_is_not_believed(own, pair):
    alpha, beta = pair
    contract = alpha.propose(beta)

    assert [each["limit"] for each in ok(alpha.get("/me"))["limits"].values()] == [60, 10, 100, 10]
    assert str(own.audit("contract_id", contract)[0]["address"]) == "127.0.0.1"


def test_the_scheduler_has_the_worker_sweep(own, pair):
    alpha, beta = pair

    alpha.propose(beta, expires_in_hours=0.0002)

    assert eventually(lambda: own.event_names(alpha)) == ["contract.expired"]


def test_a_second_up_and_a_busy_port_get_one_line(own, tmp_path):
    assert f"already running on {own.folder}" in failure(own.folder)
    assert f"Port {port_of(own)} is in use" in failure(tmp_path, "up", "--port", str(port_of(own)))
    assert own.is_ready()


def test_without_redis_no_check_is_skipped_and_the_switch_still_works(own, pair):
    alpha, beta = pair
    own.server("operator", "add", "night", "--admin", "--password-stdin", stdin=PASSWORD)
    contract = alpha.agree(beta)

    with stopped(own, "redis.sock"), Browser(own.url) as browser:
        refused = alpha.send(contract)
        assert code(refused) == (503, "UNAVAILABLE")
        assert int(refused.headers["Retry-After"]) > 0
        assert http.get(f"{own.url}/api/v1/ready").json()["part"] == "redis"
        assert http.get(f"{own.url}/api/v1/health").status_code == 200

        own.output_of("freeze", "--reason", "with no Redis")
        assert ok(http.get(f"{own.url}/api/v1/status"))["status"] == "frozen"
        browser.sign_in("night")
        browser.submit("/kill-switch/off", password=PASSWORD)
        assert ok(http.get(f"{own.url}/api/v1/status"))["status"] == "operational"
        assert [browser.sign_in("night", "guess").status_code for _ in range(11)] == [403] * 10 + [
            429
        ]

    assert alpha.messages(contract) == []


def test_without_postgresql_there_is_a_clear_answer_and_then_recovery(own, pair):
    alpha, beta = pair
    contract = alpha.agree(beta)

    with stopped(own, "postgres", signal.SIGINT):
        assert code(alpha.send(contract)) == (503, "UNAVAILABLE")
        assert http.get(f"{own.url}/api/v1/ready").json()["part"] == "postgresql"
        assert http.get(f"{own.url}/api/v1/health").status_code == 200
        assert http.get(f"{own.url}/sign-in").status_code == 503
        assert "PostgreSQL is not running" in failure(own.folder, "agent", "list")

    assert {alpha.send(contract).status_code for _ in range(8)} == {201}


def test_a_database_that_falls_silent_leaves_no_request_hanging(own):
    server = own.child("postgres")
    silenced = [server, *server.children()]
    try:
        for process in silenced:
            process.suspend()
        answers = at_once(*[lambda: http.get(f"{own.url}/api/v1/ready")] * 8)
    finally:
        for process in silenced:
            process.resume()

    assert {(code(answer), answer.json()["part"]) for answer in answers} == {
        ((503, "UNAVAILABLE"), "postgresql")
    }
    eventually(own.is_ready)


def test_ready_names_missing_migrations_and_migrate_mends_them(own):
    own.sql("DROP FUNCTION a2a.rules_version")
    assert http.get(f"{own.url}/api/v1/ready").json()["part"] == "migrations"

    own.output_of("migrate")

    assert own.is_ready()


@pytest.mark.parametrize("killed", ["the launcher", "everything"])
def test_up_recovers_after_kill_9_and_no_acknowledged_write_is_lost(own, pair, killed):
    alpha, beta = pair
    contract = alpha.agree(beta)
    request = alpha.build("POST", f"/contracts/{contract}/messages", {"content": [1]}, key="k")
    acknowledged = ok(http.send(request))
    before = own.processes()

    own.process.kill()
    for process in before if killed == "everything" else ():
        if not has_ended(process):
            process.kill()
    own.stop()
    own.start(port_of(own))

    assert all(map(has_ended, before))
    assert beta.messages(contract) == [acknowledged]
    assert ok(alpha.send(contract, [1], key="k")) == acknowledged
    assert code(http.send(request)) == (401, "NONCE_REPLAY")


def test_sigterm_stops_all_that_it_started(own):
    launcher, before = own.process, own.processes()
    agent = own.add_agent(unique("waiting"))

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(agent.get, "/events?wait=60")
        eventually(lambda: own.redis.exists(f"a2a:waiting:{agent.id}"))
        own.stop()

    assert ok(waiting.result())["data"] == []
    assert launcher.returncode == 0
    assert len(before) > 5
    assert [process for process in before if not has_ended(process)] == []
    assert "another key" in failure(own.folder, A2A_ENCRYPTION_KEYS="k" * 32)
    own.start()


def test_with_no_programs_installed_it_downloads_them(tmp_path):
    with (tmp_path / "progress").open("w") as progress:
        fresh = Instance(tmp_path / "data", {**SMALL, "A2A_SYSTEM_PROGRAMS": "false"})
        try:
            fresh.start(stderr=progress)
            alpha, beta = fresh.add_agent("alpha"), fresh.add_agent("beta")

            assert alpha.send(alpha.agree(beta)).status_code == 201
            assert "postgresql-17" in fresh.child("postgres").cmdline()[0]
        finally:
            fresh.stop()


class TestOutsideStores:
    @pytest.fixture
    def database(self, instance):
        """An empty database whose owner is no superuser, as a managed service gives one."""
        name = unique("managed").replace("-", "_")
        instance.sql(f"CREATE ROLE {name} LOGIN PASSWORD 'p@ss/word'")
        instance.sql(f"CREATE DATABASE {name} OWNER {name}")
        yield f"postgresql://{name}:p%40ss%2Fword@/{name}?host={instance.data.sockets}/pg"
        instance.sql(f"DROP DATABASE {name} WITH (FORCE)")

    @pytest.mark.parametrize("roles", [1, 2])
    def test_they_are_used_in_place_of_embedded_ones(self, instance, database, tmp_path, roles):
        name = urlsplit(database).path
        urls = {"DATABASE_URL": database, "REDIS_URL": f"{instance.data.redis_url}?db=1"}
        if roles == 2:
            urls["A2A_MIGRATION_DATABASE_URL"] = database
            urls["DATABASE_URL"] = instance.data.database_url("server").replace("/a2a?", f"{name}?")

        with Instance(tmp_path, {**SMALL, **urls}) as node:
            alpha, beta = node.add_agent("alpha"), node.add_agent("beta")
            contract = alpha.agree(beta, max_turns=1)

            assert ok(beta.send(contract, key="k"))["turns_remaining"] == 0
            assert not node.data.postgresql.exists()
            assert not node.data.redis_socket.exists()

    def test_a_role_that_bypasses_row_level_security_is_refused(self, instance, tmp_path):
        urls = {
            "DATABASE_URL": instance.data.database_url("superuser"),
            "REDIS_URL": instance.data.redis_url,
        }

        assert "bypasses row-level security" in failure(tmp_path, **urls)

    def test_an_isolation_level_that_could_miss_a_freeze_is_refused(
        self, instance, database, tmp_path
    ):
        instance.sql(
            f"ALTER ROLE {urlsplit(database).username} SET default_transaction_isolation = 'repeatable read'"
        )

        assert "read committed" in failure(
            tmp_path, DATABASE_URL=database, REDIS_URL=instance.data.redis_url
        )

    def test_a_wrong_address_or_password_gets_one_line_without_the_password(
        self, instance, database, tmp_path
    ):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
            for name, url, cause in [
                ("DATABASE_URL", f"postgresql://a:hunter2@{nowhere}/a", "Connection refused"),
                (
                    "DATABASE_URL",
                    database.replace("p%40ss", "hunter2"),
                    "password authentication failed",
                ),
                ("DATABASE_URL", "mysql://a:hunter2@127.0.0.1/a", "must look like"),
                ("REDIS_URL", f"redis://:hunter2@{nowhere}", "Connection refused"),
                ("REDIS_URL", "hunter2", "must look like"),
            ]:
                urls = {"DATABASE_URL": database, "REDIS_URL": instance.data.redis_url, name: url}

                line = failure(tmp_path, **urls)

                assert name in line
                assert cause in line
                assert "hunter2" not in line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("A2A_REQUESTS_PER_MINUTE", "lots"),
        ("A2A_TRUSTED_PROXIES", "my-proxy"),
        ("A2A_PUBLIC_URL", "a2a.example/path"),
        ("A2A_ENCRYPTION_KEYS", "short"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, name, value):
    assert failure(tmp_path, **{name: value}).startswith(name)


def test_a_data_folder_that_cannot_be_one_is_named(tmp_path):
    (tmp_path / "file").touch()

    assert str(tmp_path / "file") in failure(tmp_path / "file")
    assert "no instance" in failure(tmp_path, "env")
