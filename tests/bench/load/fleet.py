"""An instance as it ships, with limits raised, and 40 agents in 200 contracts with a schema."""

import itertools
import json
import random
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from tests.bench import history
from tests.bench.load import wrk
from tests.support.instance import Instance, eventually
from tests.support.peer import API, Peer, sign

CONTRACTS = 200
TEXT = "word " * 85
BODY = json.dumps({"content": {"text": TEXT}}).encode()
SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string", "maxLength": 2000}},
    "required": ["text"],
}
LIMIT = 100_000_000
SETTINGS = dict.fromkeys(
    [
        "A2A_REQUESTS_PER_MINUTE",
        "A2A_MESSAGES_PER_HOUR",
        "A2A_PROPOSALS_PER_HOUR",
        "A2A_MAX_CONTRACTS",
    ],
    str(LIMIT),
)

# It runs under the release too, so it uses only the command. One process spares each key a start.
_ISSUE_KEYS = """
import sys
from a2a.server.cli import server
for name in sys.argv[1:]:
    server(["key", "issue", name, "--json"], standalone_mode=False)
    print("\\0")
"""


def signed(agent, method, path, body=b"", **headers):
    timestamp, nonce = int(time.time()), str(uuid.uuid4())
    headers |= {
        "X-API-Key": agent.key_id,
        "X-Timestamp": timestamp,
        "X-Nonce": nonce,
        "X-Signature": sign(agent.secret, method, API + path, timestamp, nonce, body),
    }
    return wrk.raw(method, API + path, headers, body)


class Fleet:
    def __init__(self, instance):
        self.instance, self.url = instance, instance.url
        environment = instance.environment | {"DJANGO_SETTINGS_MODULE": "a2a.settings"}
        python = instance.command()[0]
        names = instance.column("SELECT name FROM access_agent")
        keys = subprocess.check_output([python, "-P", "-c", _ISSUE_KEYS, *names], env=environment)
        everyone = [Peer(**json.loads(each) | {"url": self.url}) for each in keys.split(b"\0")[:-1]]
        everyone.sort(key=lambda agent: int(agent.name.removeprefix("agent-")))
        self.agents, self.idle = everyone[: history.AGENTS], everyone[history.AGENTS :]
        self.seats = self.agree_on(SCHEMA)

    def agree_on(self, schema):
        """New contracts, as seats: an agent, its contract, and the other party."""
        seats = []
        for number in range(CONTRACTS):
            lap, place = divmod(number, len(self.agents))
            one, other = self.agents[place], self.agents[(place + lap + 1) % len(self.agents)]
            contract = one.agree(other, max_turns=10_000, message_schema=schema)
            seats += [(one, contract, other), (other, contract, one)]
        random.Random(0).shuffle(seats)
        return seats

    def sends(self, seats=None):
        for agent, contract, _ in itertools.cycle(seats or self.seats):
            path = f"/contracts/{contract}/messages"
            yield signed(agent, "POST", path, BODY, **{"X-Idempotency-Key": uuid.uuid4()})

    def send_for(self, seconds, **options):
        return wrk.replay(self.url, self.sends(), seconds, **options)

    def stored(self):
        return self.instance.column("SELECT count(*) FROM contracts_message")[0]

    def web(self):
        server = self.instance.child("granian")
        return [server, *server.children(recursive=True)]

    def stores(self):
        postgresql = self.instance.child("postgres")
        return [*postgresql.children(), postgresql, self.instance.child("unixsocket")]

    def worker(self):
        return [self.instance.child("a2a.server.worker")]

    def wait_for_indexing(self):
        """Indexing lags by a second, and would otherwise slow whatever is measured next."""
        if self.instance.sql(
            "SELECT 1 FROM pg_tables WHERE tablename = 'oversight_searchprogress'"
        ):
            [last] = self.instance.column("SELECT max(id) FROM audit_entry")
            done = "SELECT 1 FROM oversight_searchprogress WHERE until >= %s"
            eventually(lambda: self.instance.sql(done, last))

    def warm_up(self):
        self.send_for(5)
        self.instance.sql("ANALYZE")  # as autovacuum would within its first minute
        self.wait_for_indexing()


@contextmanager
def running(*, messages=0, idle_agents=0, kind=Instance):
    with tempfile.TemporaryDirectory() as folder, kind(Path(folder), SETTINGS) as instance:
        history.add_agents(instance, history.AGENTS + idle_agents)
        if messages:
            history.add_messages(instance, messages, with_traces=True)
        yield Fleet(instance)
