"""What a signed send is set against: the bridge, the official SDK's server, PostgreSQL alone."""

import itertools
import json
import os
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import quantiles

import httpx
import psutil
import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.bench.load import wrk
from tests.bench.load.fleet import LIMIT, TEXT
from tests.support.environments import python_with
from tests.support.instance import eventually
from tests.support.peer import http, ok

VERSION = {"A2A-Version": "1.0"}

# The arguments are as large and as varied as those of a signed send.
_FLOOR = """
\\set seat random(1, {count})
SELECT * FROM a2a.send_message(
    ('agent', ('{{{names}}}'::text[])[:seat], ('{{{agents}}}'::uuid[])[:seat], '127.0.0.1',
     gen_random_uuid()::text, ('{{{keys}}}'::text[])[:seat])::a2a.actor,
    (sha256(uuid_send(gen_random_uuid())), sha256(uuid_send(gen_random_uuid())), sha256(''))::a2a.attempt,
    ('{{{contracts}}}'::uuid[])[:seat],
    jsonb_populate_record(NULL::a2a.draft, '{draft}'), {limit}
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

    def __init__(self, fleet):
        self._fleet, self.stored, self.web = fleet, fleet.stored, fleet.web
        self._tokens = {
            each: ok(each.post("/agents/me/tokens", {}))["token"] for each in fleet.agents
        }

    def _sends(self):
        for agent, contract, other in itertools.cycle(self._fleet.seats):
            headers = VERSION | {"Authorization": f"Bearer {self._tokens[agent]}"}
            body = send_message({"returnImmediately": True}, contextId=contract)
            yield wrk.raw("POST", f"/a2a/{other.name}/rpc", headers, body)

    def send_for(self, seconds):
        return wrk.replay(self._fleet.url, self._sends(), seconds)


class Official:
    def __init__(self, url, process, database):
        self.url, self._process, self._database = url, process, database

    def send_for(self, seconds):
        requests = iter(lambda: wrk.raw("POST", "/rpc", VERSION, send_message()), None)
        return wrk.replay(self.url, requests, seconds)

    def stored(self):
        with psycopg.connect(self._database) as connection:
            return connection.execute("SELECT count(*) FROM tasks").fetchone()[0]

    def web(self):
        server = psutil.Process(self._process.pid)
        return [server, *server.children(recursive=True)]

    def answers(self):
        with suppress(httpx.TransportError):
            answer = http.post(f"{self.url}/rpc", content=send_message(), headers=VERSION)
            assert "TASK_STATE_COMPLETED" in answer.text, answer.text
            return True
        return False


@contextmanager
def official(instance, workers):
    """In a database of its own, on the instance's PostgreSQL."""
    instance.sql("CREATE DATABASE peer")
    database = make_conninfo(instance.data.database_url("superuser"), dbname="peer")
    url = "postgresql+asyncpg://{user}:{password}@/peer?host={host}".format(
        **conninfo_to_dict(database)
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*python_with("a2a-sdk-1"), "-m", "uvicorn", "peer_server:app"]
    command += [f"--app-dir={Path(__file__).parent}", f"--port={port}", f"--workers={workers}"]
    command += ["--loop=uvloop", "--http=httptools", "--no-access-log", "--log-level=warning"]
    with subprocess.Popen(command, env=os.environ | {"PEER_DATABASE_URL": url}) as process:
        try:
            peer = Official(f"http://127.0.0.1:{port}", process, database)
            eventually(peer.answers, 120)
            yield peer
        finally:
            process.terminate()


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
            draft=json.dumps({"message_type": "message", "content": json.dumps({"text": TEXT})}),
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
