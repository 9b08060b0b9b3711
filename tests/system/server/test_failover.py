"""Stores that answer and yet cannot serve: former primaries, replicas and clusters."""

import json
import signal
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import redis

from a2a.server.embedded import programs
from tests.support.forwarder import forwarding
from tests.support.instance import SETTINGS, Instance, eventually
from tests.support.peer import API, code, http, new_address, ok
from tests.support.races import at_once
from tests.system.deploy.processes import Processes, listens

TOKEN = "t" * 32
SMALL = {
    **SETTINGS,
    "A2A_WEB_WORKERS": "1",
    "A2A_WEB_THREADS": "4",
    "A2A_SWEEP_SECONDS": "1",
    "A2A_HEALTH_PER_MINUTE": "1",
    "A2A_METRICS_TOKEN": TOKEN,
}


def start_redis(processes, name, *options):
    port = processes.port()
    place = ["--bind", "127.0.0.1", "--port", port, "--dir", processes.folder, "--save", ""]
    processes.start(
        name,
        [programs.valkey() / "valkey-server", *place, "--repl-diskless-sync-delay", 0, *options],
    )
    processes.wait_for(name, lambda: listens(port))
    client = processes.enter_context(redis.Redis("127.0.0.1", port))
    client.address = "127.0.0.1", port
    return client


def get(node, name, address=None):
    return http.get(
        f"{node.url}{API}/{name}", headers={"X-Forwarded-For": address or new_address()}
    )


def unready_part(node):
    return get(node, "ready").json().get("part")


def metrics(node):
    return http.get(f"{node.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text


def failed_checks(node):
    checks = json.loads(node.server("doctor", "--json").stdout)["checks"]
    return {each["check"]: each["detail"] for each in checks if each["result"] == "failed"}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A node with two Redis servers, of which its address leads to the first."""
    folder = tmp_path_factory.mktemp("failover")
    with Processes(folder) as processes:
        servers = [start_redis(processes, name) for name in ("first", "second")]
        address = processes.enter_context(forwarding(servers[0].address))
        with Instance(folder / "data", SMALL | {"REDIS_URL": f"redis://{address.address}"}) as node:
            alpha, beta = node.add_agent("alpha"), node.add_agent("beta")
            idle, contract = node.add_agent("idle"), alpha.agree(beta, max_turns=10_000)
            yield SimpleNamespace(**locals())


def statuses_of_every_kind(served):
    """Several of each at once, so that every thread and every connection gets one."""
    calls = [
        lambda: served.alpha.send(served.contract),
        lambda: served.alpha.patch("/agents/me", {"description": "a write in a thread"}),
        lambda: served.alpha.get("/me"),
        lambda: served.idle.get("/events?wait=1"),  # takes a waiting slot
    ]
    return {answer.status_code for answer in at_once(*calls * 4)}


def fail_over(served):
    """The former primary keeps its connections, and follows the new one. Gives both."""
    old, new = served.servers
    new.replicaof("NO", "ONE")
    served.address.target = new.address
    old.replicaof(*new.address)
    served.servers.reverse()
    return old, new


def test_after_a_redis_failover_everything_moves_to_the_new_primary(served):
    node, alpha, beta, visitor = served.node, served.alpha, served.beta, new_address()
    assert statuses_of_every_kind(served) == {200, 201}
    assert {each.status_code for each in at_once(*[lambda: get(node, "health")] * 4)} == {200}

    old, new = fail_over(served)

    assert statuses_of_every_kind(served) == {200, 201}
    assert 429 in [get(node, "health", visitor).status_code for _ in range(3)]
    assert unready_part(node) is None
    # The scheduler and the worker have found it, or nothing would expire this.
    alpha.propose(beta, expires_in_hours=0.0002)
    eventually(lambda: "contract.expired" in node.event_names(alpha))
    # So have the web process's and the worker's subscriptions, and the counting of requests.
    eventually(lambda: all(count for _, count in new.pubsub_numsub("a2a:feed:", "a2a:webhooks")))
    eventually(lambda: new.exists("a2a:metrics"))
    assert 'a2a_requests_total{endpoint="Messages"' in metrics(node)
    assert not old.pubsub_channels("a2a:*")
    assert "Unrecoverable" not in node.logs()  # Celery's word for an error that ends a worker


@pytest.mark.parametrize(
    ("spoil", "mend", "cause"),
    [
        ("REPLICAOF 127.0.0.1 {other}", "REPLICAOF NO ONE", "read only replica"),
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "maxmemory"),
        ("ACL SETUSER default -eval", "ACL SETUSER default +eval", "no permissions"),
    ],
)
def test_a_redis_that_answers_but_serves_no_request_is_noticed(served, spoil, mend, cause):
    current, other = served.servers

    current.execute_command(*spoil.format(other=other.address[1]).split())
    try:
        assert current.ping()
        assert code(served.alpha.get("/me")) == (503, "UNAVAILABLE")
        assert unready_part(served.node) == "redis"
        assert 'a2a_store_up{store="redis"} 0' in metrics(served.node)
        assert cause in failed_checks(served.node)["redis"]
    finally:
        current.execute_command(*mend.split())

    assert unready_part(served.node) is None
    ok(served.alpha.send(served.contract))


@pytest.mark.parametrize(("has_slots", "database"), [(True, 0), (False, 0), (True, 1)])
def test_redis_in_cluster_mode_is_refused_at_every_start(instance, tmp_path, has_slots, database):
    with Processes(tmp_path) as processes:
        bus = ["--cluster-port", processes.port()]
        cluster = start_redis(processes, "cluster", "--cluster-enabled", "yes", *bus)
        if has_slots:
            cluster.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
            eventually(lambda: b"cluster_state:ok" in cluster.execute_command("CLUSTER", "INFO"))
        node = Instance(
            tmp_path / "data",
            {
                "REDIS_URL": f"redis://127.0.0.1:{cluster.address[1]}/{database}",
                "DATABASE_URL": instance.data.database_url("server"),
                "A2A_ENCRYPTION_KEYS": instance.data.secrets()["encryption_keys"],
                "A2A_SECRET_KEY": "s" * 32,
                "A2A_PUBLIC_URL": instance.url,
            },
        )
        starts = [["up", "--port=0"], ["web", "--port=0"], ["worker"], ["scheduler"]]

        refusals = {(done.returncode, done.stderr) for done in (node.server(*a) for a in starts)}

        assert refusals == {(1, failed_checks(node)["redis"] + "\n")}
        assert "cluster mode disabled" in refusals.pop()[1]


@contextmanager
def read_only(node):
    """As a managed service demotes a primary: its open connections stay, and cannot write."""
    node.sql("ALTER SYSTEM SET default_transaction_read_only = on")
    node.sql("SELECT pg_reload_conf()")
    try:
        eventually(lambda: node.column("SHOW default_transaction_read_only") == ["on"])
        yield
    finally:
        node.sql("ALTER SYSTEM RESET default_transaction_read_only")
        node.sql("SELECT pg_reload_conf()")
        eventually(lambda: node.column("SHOW default_transaction_read_only") == ["off"])


def test_a_read_only_postgresql_is_noticed_and_still_serves_reads(served):
    with read_only(served.node):
        refused = served.alpha.send(served.contract)
        assert (code(refused), refused.json()["part"]) == ((503, "UNAVAILABLE"), "postgresql")
        assert "read-only" in get(served.node, "ready").json()["error"]
        assert failed_checks(served.node)["writing"] == "PostgreSQL is read-only."
        assert 'a2a_store_up{store="postgresql"} 0' in metrics(served.node)
        command = served.node.server("team", "add", "late")
        assert (command.returncode, command.stderr[:24]) == (3, "PostgreSQL is read-only.")
        ok(served.alpha.get("/contracts"))

    assert unready_part(served.node) is None


def test_connections_left_on_a_former_postgresql_primary_are_dropped(served):
    node, alpha = served.node, served.alpha
    assert statuses_of_every_kind(served) == {200, 201}
    # Only new connections get this, so they are as if on the new primary.
    node.sql("ALTER ROLE a2a_server SET default_transaction_read_only = off")
    expired = node.event_names(alpha).count("contract.expired")

    try:
        with read_only(node):
            assert unready_part(node) is None
            assert statuses_of_every_kind(served) == {200, 201}
            alpha.propose(served.beta, expires_in_hours=0.0002)
            eventually(lambda: node.event_names(alpha).count("contract.expired") > expired)
    finally:
        node.sql("ALTER ROLE a2a_server RESET default_transaction_read_only")


def test_no_connection_stays_on_a_standby(served):
    node = served.node
    (node.data.postgresql / "standby.signal").touch()
    node.child("postgres").send_signal(signal.SIGINT)  # the launcher starts it again

    eventually(lambda: "read-only" in get(node, "ready").json().get("error", ""))
    ok(served.alpha.get("/contracts"))
    used = "SELECT 1 FROM pg_stat_activity WHERE usename = 'a2a_server' AND query ~ 'find_key'"
    eventually(lambda: not node.sql(used))

    node.sql("SELECT pg_promote()")
    assert statuses_of_every_kind(served) == {200, 201}
