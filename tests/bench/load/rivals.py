"""What a signed send is set against: the bridge, the official SDK's server, PostgreSQL alone."""

import itertools
import json
import os
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import quantiles

import psutil
import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.bench.load import wrk
from tests.bench.load.fleet import LIMIT, SCHEMA, TEXT
from tests.support.peer import http, ok
from tests.support.programs.sdk_environments import python_with

VERSION = {"A2A-Version": "1.0"}

# The arguments are as large and as varied as those of a signed send. An array of `name`, unlike
# one of `text`, is subscripted without a search.
_FLOOR = """
\\set seat random(1, {count})
SELECT * FROM a2a.send_message(
    ('agent', ('{{{names}}}'::name[])[:seat], ('{{{agents}}}'::uuid[])[:seat], '127.0.0.1',
     gen_random_uuid()::text, ('{{{keys}}}'::name[])[:seat])::a2a.actor,
    (sha256(uuid_send(gen_random_uuid())), sha256(uuid_send(gen_random_uuid())), sha256(''))::a2a.fingerprint,
    {limit}, ('{{{contracts}}}'::uuid[])[:seat], 'message', '{content}', NULL, NULL, NULL,
    NULL, NULL
);
"""


def send_message(configuration=None, **message):
    """The body of an A2A `SendMessage`."""
    message |= {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": TEXT}]}
    params = {"message": message, "configuration": configuration or {}}
    return json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
    ).encode()


class Bridge:
    """Our own other door: a non-blocking `SendMessage` with a token, into the same contracts."""

    configuration = {"returnImmediately": True}

    def __init__(self, fleet, seats=None):
        self._fleet, self._seats, self.web = fleet, seats or fleet.seats, fleet.web
        self._tokens = {
            each: ok(each.post("/agents/me/tokens", {}))["token"] for each in fleet.agents
        }

    def stored(self):
        return self._fleet.stored()

    def _sends(self):
        for agent, contract, other in itertools.cycle(self._seats):
            headers = VERSION | {"Authorization": f"Bearer {self._tokens[agent]}"}
            body = send_message(self.configuration, contextId=contract)
            yield wrk.raw("POST", f"/a2a/{other.name}/rpc", headers, body)

    def send_for(self, seconds):
        return wrk.replay(self._fleet.url, self._sends(), seconds)


class Patterned:
    """Signed sends under a schema with a pattern, which only the isolated validator may check."""

    def __init__(self, fleet):
        self._fleet, self.stored, self.web = fleet, fleet.stored, fleet.web
        self._seats = fleet.agree_on(SCHEMA | {"propertyNames": {"pattern": "^[a-z]+$"}})

    def send_for(self, seconds):
        return wrk.replay(self._fleet.url, self._fleet.sends(self._seats), seconds)


class Official:
    def __init__(self, database):
        self.url, self.workers, self._database = "", [], database

    def send_for(self, seconds):
        requests = iter(lambda: wrk.raw("POST", "/rpc", VERSION, send_message()), None)
        return wrk.replay(self.url, requests, seconds)

    def stored(self):
        with psycopg.connect(self._database) as connection:
            return connection.execute("SELECT count(*) FROM tasks").fetchone()[0]

    def web(self):
        return self.workers

    def check(self):
        answer = http.post(f"{self.url}/rpc", content=send_message(), headers=VERSION)
        assert "TASK_STATE_COMPLETED" in answer.text, answer.text


@contextmanager
def official(instance, workers):
    """In a database of its own, on the instance's PostgreSQL."""
    instance.sql("CREATE DATABASE peer")
    database = make_conninfo(instance.data.database_url("superuser"), dbname="peer")
    url = "postgresql+asyncpg://{user}:{password}@/peer?host={host}".format(
        **conninfo_to_dict(database)
    )
    command = [*python_with("a2a-sdk-1"), "-m", "uvicorn", "peer_server:app"]
    command += [f"--app-dir={Path(__file__).parent}", "--loop=uvloop", "--http=httptools"]
    command += ["--no-access-log", "--log-level=warning"]
    environment, port = os.environ | {"PEER_DATABASE_URL": url}, 0
    # Each worker has a socket of its own, as ours have. On the one that `--workers` shares, a
    # single worker can take nearly every connection, and leave a core idle.
    with ExitStack() as stack:
        peer = Official(database)
        for _ in range(workers):
            listener = socket.create_server(("127.0.0.1", port), reuse_port=True)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            port, descriptor = stack.enter_context(listener).getsockname()[1], listener.fileno()
            peer.url = environment["PEER_URL"] = f"http://127.0.0.1:{port}"
            worker = psutil.Popen(
                [*command, f"--fd={descriptor}"], env=environment, pass_fds=[descriptor]
            )
            stack.enter_context(worker)
            stack.callback(worker.terminate)
            peer.workers.append(worker)
            peer.check()  # so the first makes the table alone
        yield peer


class Floor:
    """pgbench calls the function that a send calls, under the server's role."""

    def __init__(self, fleet):
        self.stored = fleet.stored
        self._database = fleet.instance.data.database_url("server")
        self._pgbench = Path(fleet.instance.child("postgres").cmdline()[0]).with_name("pgbench")
        seats = [(a.name, a.id, a.key_id, contract) for a, contract, _ in fleet.seats]
        names, agents, keys, contracts = map(",".join, zip(*seats, strict=True))
        self._script = _FLOOR.format(
            count=len(seats), names=names, agents=agents, keys=keys, contracts=contracts, limit=LIMIT,
            content=json.dumps({"text": TEXT}),
        )  # fmt: skip

    def send_for(self, seconds):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "send.sql").write_text(self._script)
            flags = ["-n", "-Mprepared", f"-c{wrk.CONNECTIONS}", f"-T{seconds}", "-l", "-fsend.sql"]
            command = [self._pgbench, *flags, self._database]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            (log,) = Path(folder).glob("pgbench_log.*")
            rows = [line.split() for line in log.read_text().splitlines()]
        # Each connection's first call compiles the functions, which a running server has behind it.
        ends = sorted(int(row[4]) + int(row[5]) / 1e6 for row in rows)
        warm = ends[len(ends) // 4 :]
        taken = quantiles([int(row[2]) / 1e6 for row in rows[len(rows) // 4 :]], n=100)
        return wrk.Slice(
            len(rows) * (warm[-1] - warm[0]) / len(warm), len(rows), taken[49], taken[98]
        )

    def web(self):
        return []
