"""Nodes that share only PostgreSQL and Redis behave as one platform.

The last tests leave a worker and a web node dead, so their order matters.
"""

import json
import re
import subprocess
from base64 import b64encode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from copy import copy
from pathlib import Path
from threading import Event

import httpx
import pytest

from a2a.installer import wheel
from a2a_comms import Client
from tests.support.bridge.caller import Caller
from tests.support.browser import PASSWORD, Browser
from tests.support.files import digest, download, send_file, some_bytes
from tests.support.instance import eventually, unique
from tests.support.peer import API, TLS, Peer, code, http, ok
from tests.support.races import at_once, sent_at_once
from tests.support.receiver import Receiver
from tests.system.deploy import files
from tests.system.deploy.cluster import POOL, Cluster
from tests.system.deploy.processes import confinement, listens
from tests.system.deploy.uploads import answer_to_a_start


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.build()
        yield running


@pytest.fixture(scope="module")
def boss(cluster):
    """The first admin, made as `migrate` advises. Their pages come from both nodes in turn."""
    advice = cluster.migrated.stderr.rpartition(": ")[2].split()
    link = cluster.run(*advice, check=True).stdout.strip()
    with Browser(cluster.url) as browser:
        browser.submit(link, username="boss", password=PASSWORD, password_again=PASSWORD)
        yield browser


@pytest.fixture
def new_agent(cluster, boss):
    def register(stem):
        name = unique(stem)
        page = boss.submit("/new-agent", name=name).text
        key = re.search(r"API_KEY=(\S+)\s+export A2A_SIGNING_SECRET=(\w+)", page).groups()
        (agent_id,) = cluster.column("SELECT id FROM access_agent WHERE name = %s", name)
        return Peer(cluster.url, agent_id, name, *key)

    return register


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as pool:
        yield pool


def at_each(cluster, agent):
    """The agent, calling one node and the other directly."""
    twins = copy(agent), copy(agent)
    twins[0].url, twins[1].url = cluster.nodes
    return twins


def long_poll(cluster, threads, agent):
    """Returns once the agent waits at the end of its feed."""
    last = ok(agent.get("/events"))["next"]
    waiting = threads.submit(agent.get, f"/events?after={last}&wait=60")
    eventually(lambda: cluster.redis.exists(f"a2a:waiting:{agent.id}"))
    return waiting


@contextmanager
def held_up(cluster, contract):
    """A send into the contract hangs in the database until the block ends."""
    with cluster.connect("superuser") as database, database.transaction():
        database.execute("SELECT 1 FROM contracts_contract WHERE id = %s FOR UPDATE", [contract])
        yield lambda: cluster.column("SELECT pid FROM pg_locks WHERE NOT granted")


def test_the_parts_run_without_powers_or_a_place_to_write(cluster):
    if not confinement():
        pytest.skip("it needs Linux's unshare")
    for name in ("web-a", "web-b", "worker-a", "worker-b", "scheduler-b"):
        process = Path(f"/proc/{cluster.running[name].pid}")

        assert re.search(r"CapEff:\s0+\n.*NoNewPrivs:\s1", (process / "status").read_text(), re.S)
        assert " / ro," in (process / "mountinfo").read_text()
        if name.startswith("worker"):  # The others replace their command line with a title.
            assert str(cluster.programs) in (process / "cmdline").read_text()
        assert "a2a_owner" not in (process / "environ").read_text()


def test_every_node_offers_the_client_of_the_checkout(cluster):
    offered = wheel.current()

    for node in cluster.nodes:
        assert http.get(f"{node}/client/{offered.name}").content == offered.content


def test_the_probes_pass(cluster):
    web, port = files.container("web"), cluster.ports["web-a"]
    paths = [
        web[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")
    ]
    _, *check = files.service("web")["healthcheck"]["test"]

    assert [http.get(cluster.nodes[1] + path).status_code for path in paths] == [200] * 3
    cluster.run(*[word.replace("8000", str(port)) for word in check], check=True)


def test_a_node_has_metrics_if_it_is_given_a_token(cluster):
    token = cluster.environment("web-a")["A2A_METRICS_TOKEN"]

    answers = [
        http.get(f"{node}/metrics", headers={"Authorization": f"Bearer {token}"})
        for node in cluster.nodes
    ]

    assert [each.status_code for each in answers] == [200, 404]


def test_a_node_logs_only_json(cluster):
    for name in ("web-a", "web-b"):
        *whole_lines, _ = cluster.log(name).split("\n")
        assert {"_granian", "a2a.request"} <= {json.loads(line)["logger"] for line in whole_lines}


def test_nginx_passes_on_the_signed_path_and_the_true_address(cluster, alpha, beta):
    contract = alpha.propose(beta)

    answer = alpha.get(f"/agents/{beta.name.replace('a', '%61')}?token=hush")

    assert ok(answer)["id"] == beta.id
    assert "max-age" in answer.headers["Strict-Transport-Security"]
    claimed = cluster.column(
        "SELECT host(address) FROM audit_entry WHERE contract_id = %s", contract
    )
    assert claimed == ["127.0.0.1"]
    eventually(lambda: answer.headers["X-Request-Id"] in cluster.log("a2a-comms"))
    assert "hush" not in cluster.log("a2a-comms")


def test_the_largest_file_goes_through_nginx_and_either_node_serves_it(cluster, alpha, beta):
    contract, data = alpha.agree(beta), some_bytes(2**20) * 100

    message = send_file(alpha, contract, data)

    assert digest(download(beta, contract, data).content) == digest(data)
    for at in at_each(cluster, beta):
        assert download(at, contract, data, Range="bytes=-9").content == data[-9:]
    cluster.run("a2a-server", "message", "redact", message["id"], "--reason=Large", check=True)
    assert len(data) not in [each.stat().st_size for each in cluster.files.iterdir()]


def test_the_bridges_largest_file_passes_nginx_and_a_node_of_each_kind(cluster, alpha, beta):
    contract, data = alpha.agree(beta), some_bytes(2**20) * 10

    for at in (alpha, *at_each(cluster, alpha)):
        Caller(at, beta).ask([{"raw": b64encode(data).decode()}], contextId=contract)

    assert [each["files"][0]["sha256"] for each in beta.messages(contract)] == [digest(data)] * 3


def test_nginx_lets_a_node_judge_an_upload_by_its_head(alpha):
    assert answer_to_a_start(alpha, 2**30) == (413, "FILE_LIMIT")


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_nonce_is_spent_for_all_nodes(cluster, alpha, beta, method):
    path = f"/contracts/{alpha.agree(beta)}/messages"
    first = alpha.build(method, path, {"content": [1]} if method == "POST" else None)
    copies = [
        http.build_request(method, node + API + path, headers=first.headers, content=first.content)
        for node in cluster.nodes * 3
    ]

    answers = sent_at_once(copies)

    assert [code(each) for each in answers if not each.is_success] == [(401, "NONCE_REPLAY")] * 5


def test_a_write_that_is_retried_at_another_node_happens_once(cluster, alpha, beta):
    contract = alpha.agree(beta)

    sends = [lambda at=at: ok(at.send(contract, key="k")) for at in at_each(cluster, alpha) * 3]

    assert at_once(*sends) == beta.messages(contract) * 6


@pytest.mark.parametrize("limit", ["requests_per_minute", "messages_per_hour"])
def test_a_limit_counts_over_all_nodes(cluster, boss, alpha, beta, limit):
    contract = alpha.agree(beta)  # one request of its minute
    boss.submit(f"/agents/{alpha.name}/limits", **{limit: 5 if limit.startswith("mess") else 6})

    answers = at_once(*[lambda at=at: at.send(contract) for at in at_each(cluster, alpha) * 5])

    assert Counter(each.status_code for each in answers) == {201: 5, 429: 5}


def test_a_key_revoked_at_one_node_is_dead_at_the_other(cluster, alpha, threads):
    here, there = at_each(cluster, alpha)
    newer = here.with_key(ok(here.rotate()))
    waiting = long_poll(cluster, threads, there)

    ok(newer.revoke(there.key_id))

    assert code(there.get("/me")) == (401, "KEY_DEACTIVATED")
    assert code(waiting.result()) == (401, "KEY_DEACTIVATED")


def test_no_node_commits_a_write_once_the_switch_is_on(cluster, boss, alpha, beta, threads):
    contract, nodes = alpha.agree(beta), at_each(cluster, alpha)
    with held_up(cluster, contract) as blocked:
        under_way = threads.submit(nodes[1].send, contract)
        eventually(blocked)
        switching = threads.submit(boss.submit, "/kill-switch/on", reason="a test")
        queued = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        eventually(lambda: cluster.column(queued) or switching.done())
        assert not switching.done()
    try:
        assert (under_way.result().status_code, switching.result().status_code) == (201, 302)
        assert [code(at.try_propose(beta)) for at in nodes] == [(503, "SYSTEM_FROZEN")] * 2
    finally:
        boss.submit("/kill-switch/off", password=PASSWORD)

    assert [at.try_propose(beta).status_code for at in nodes] == [201] * 2


def test_a_send_at_one_node_wakes_a_waiter_at_the_other(cluster, alpha, beta, threads):
    contract = alpha.agree(beta)
    # Without the check that finds lost wake-ups, only Redis can end the wait.
    cluster.column("ALTER FUNCTION a2a.waiters_with_news RENAME TO set_aside")
    try:
        waiting = long_poll(cluster, threads, at_each(cluster, beta)[1])
        ok(at_each(cluster, alpha)[0].send(contract))

        assert [each["event"] for each in ok(waiting.result())["data"]] == ["message"]
    finally:
        cluster.column("ALTER FUNCTION a2a.set_aside RENAME TO waiters_with_news")


def test_a_pooled_session_keeps_no_scope_or_lock(cluster, alpha, beta):
    contract = alpha.agree(beta)
    at_once(*[lambda: ok(alpha.send(contract))] * 8)
    left_behind = (
        "SELECT pg_backend_pid(), (SELECT count(*) FROM contracts_message),"
        " (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"
    )

    with ExitStack() as stack:
        found = []
        for _ in range(POOL):
            database = stack.enter_context(cluster.connect("server"))
            stack.enter_context(database.transaction())
            found.append(database.execute(left_behind).fetchone())

    assert len({pid for pid, *_ in found}) == POOL
    assert [rest for _, *rest in found] == [[0, 0]] * POOL


def test_the_scheduler_has_the_workers_sweep_and_they_build_one_chain_of_seals(
    cluster, alpha, beta
):
    contract = alpha.propose(beta, expires_in_hours=0.0002)

    eventually(lambda: ok(alpha.get("/events"))["data"])
    (seals,) = cluster.column("SELECT count(*) FROM audit_seal")
    ok(alpha.try_propose(beta))
    eventually(lambda: cluster.column("SELECT count(*) FROM audit_seal") > [seals])

    assert alpha.contract(contract)["status"] == "expired"
    cluster.run("a2a-server", "audit", "verify", check=True)


def test_two_workers_deliver_each_event_once_and_either_does_it_alone(cluster, alpha, beta):
    contract = alpha.agree(beta)

    def send_and_wait(total):
        at_once(*[lambda: ok(alpha.send(contract))] * 10)
        pending = "SELECT id FROM webhooks_delivery WHERE status = 'pending'"
        eventually(lambda: len(receiver.received) >= total and not cluster.column(pending))

    with Receiver() as receiver:
        ok(beta.post("/agents/me/webhook", {"url": receiver.url}))
        send_and_wait(10)
        assert cluster.stop("worker-a") == 0
        send_and_wait(20)
        cluster.start_part("worker-a")
        cluster.kill("worker-b")
        send_and_wait(30)

    assert sorted(each.json["data"]["turn"] for each in receiver.received) == list(range(1, 31))


def test_a_node_that_is_stopped_finishes_what_it_has_begun(cluster, alpha, beta, threads):
    contract, node = alpha.agree(beta), cluster.running["web-a"]
    waiting = long_poll(cluster, threads, at_each(cluster, beta)[0])
    try:
        with held_up(cluster, contract) as blocked:
            under_way = threads.submit(at_each(cluster, alpha)[0].send, contract)
            eventually(blocked)
            node.terminate()
            assert ok(waiting.result())["data"] == []
            eventually(lambda: not listens(cluster.ports["web-a"]))

        assert (under_way.result().status_code, node.wait()) == (201, 0)
        # nginx finds the node gone, and no client notices.
        assert [alpha.send(contract).status_code for _ in range(4)] == [201] * 4
    finally:
        cluster.start_part("web-a")
        cluster.wait_until_ready("web-a")


def test_restarting_nodes_under_load_loses_no_request_of_a_retrying_client(
    cluster, alpha, beta, threads, new_agent
):
    contract, sent, done = alpha.agree(beta, max_turns=10_000), [], Event()

    def work(agent, worker):
        transport = httpx.HTTPTransport(verify=TLS)
        with Client(
            cluster.url, agent.key_id, agent.secret, transport=transport, retries=8
        ) as client:
            for number in range(3_000):
                sent.append(client.send(contract, [worker, number]).id)
                assert client.contract(contract).status == "active"
                if done.wait(0.1):
                    return

    def let_it_work():
        target = len(sent) + 10
        eventually(lambda: len(sent) > target or any(each.done() for each in load))

    load = [threads.submit(work, agent, n) for n, agent in enumerate([alpha, beta, alpha])]
    try:
        let_it_work()
        cluster.stop("web-a")
        waiting = long_poll(cluster, threads, new_agent("idle"))  # so it is at the other node
        let_it_work()
        logged = len(cluster.log("a2a-comms"))
        cluster.start_part("web-a")
        serves_again = f" 201 127.0.0.1:{cluster.ports['web-a']} "
        cluster.wait_for("web-a", lambda: serves_again in cluster.log("a2a-comms")[logged:])
        # So that it dies with requests that it has read: their nonces are spent.
        with cluster.connect("superuser") as database, database.transaction():
            database.execute("LOCK contracts_contract")
            eventually(
                lambda: len(cluster.column("SELECT pid FROM pg_locks WHERE NOT granted")) >= POOL
            )
            cluster.kill("web-b")
        let_it_work()
    finally:
        done.set()

    assert waiting.result().status_code == 502  # and not a repeat, refused as a replay
    assert [each.result() for each in load] == [None] * 3
    stored = cluster.column(
        "SELECT id::text FROM contracts_message WHERE contract_id = %s", contract
    )
    assert sorted(stored) == sorted(sent)


def test_the_owners_work_is_refused_through_the_pooler(cluster, tmp_path):
    pooled = cluster.environment("migrate")["DATABASE_URL"]
    backup = ["a2a-server", "backup", tmp_path / "backup", "--passphrase-stdin"]

    refused = cluster.run(
        *backup, confined=False, stdin=PASSWORD, A2A_MIGRATION_DATABASE_URL=pooled
    )

    assert refused.returncode == 1
    assert "Put PostgreSQL's own address in A2A_MIGRATION_DATABASE_URL" in refused.stderr


def test_a_node_with_another_encryption_key_does_not_start(cluster):
    refused = cluster.run("a2a-server", "worker", A2A_ENCRYPTION_KEYS="k" * 32)

    assert refused.returncode == 1
    assert "encrypted under another key" in refused.stderr


def test_a_backup_is_taken_and_restored_without_a_superuser(cluster, alpha, beta, tmp_path):
    message = send_file(alpha, alpha.agree(beta), data := some_bytes())
    usual, file = cluster.environment("migrate"), tmp_path / "backup"
    owner = usual["A2A_MIGRATION_DATABASE_URL"]
    server = usual["DATABASE_URL"].partition("@")[0] + "@" + owner.partition("@")[2]
    restored = {
        "DATABASE_URL": f"{server}_restored",
        "A2A_MIGRATION_DATABASE_URL": f"{owner}_restored",
        "REDIS_URL": usual["REDIS_URL"].removesuffix("0") + "1",
    }
    with cluster.connect("admin") as database:
        database.execute("CREATE DATABASE a2a_restored OWNER a2a_owner")
    typed = {"stdin": PASSWORD, "check": True}

    cluster.run("a2a-server", "backup", file, "--passphrase-stdin", confined=False, **typed)
    stored = next(each for each in cluster.files.iterdir() if each.read_bytes() == data)
    stored.unlink()
    cluster.run("a2a-server", "restore", file, "--passphrase-stdin", **typed, **restored)

    assert stored.read_bytes() == data
    with cluster.connect("superuser", "a2a_restored") as database:
        assert database.execute(
            "SELECT 1 FROM contracts_message WHERE id = %s", [message["id"]]
        ).rowcount
    dump = subprocess.run([cluster.postgresql / "pg_dump", owner], capture_output=True, text=True)
    assert "row-level security" in dump.stderr  # as the manual warns
