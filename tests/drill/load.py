"""Agents at work through the SDK, and the history that they keep of it."""

import json
import math
import random
import time
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from threading import Event, Lock, Thread

from a2a_comms import A2AError, BadDelivery, Client, Conflict, verify_webhook
from tests.drill.askers import Askers
from tests.drill.files import Files
from tests.drill.jobs import Jobs
from tests.drill.responders import Responders

AGENTS = 4
AGENTS_WITH_WEBHOOK = 2  # all of them also follow their feed
WRITERS = 8
CONVERSATIONS = 4  # fewer than the writers, who therefore race for turns
ASKERS = 4
CALLERS = slice(1, 3)  # These agents also open tasks. One of them has a webhook.
READER_REST_SECONDS = 0.3
SHORT_LIFE_HOURS = 0.001


@dataclass
class Write:
    """`token` is its idempotency key, and also stands in its title, content or reason."""

    kind: str
    token: str
    agent_id: str
    contract_id: str | None
    answer: dict | None = None  # None unless acknowledged
    refused: bool = False
    is_redacted: bool = False  # from the first try on, which is repeated until it succeeds


@dataclass
class History:
    agent_ids: list = field(default_factory=list)
    writes: list = field(default_factory=list)
    # For each agent: the (seq, id) of what its feed gave, and what its webhook's receiver got.
    followed: dict = field(default_factory=lambda: defaultdict(list))
    received: dict = field(default_factory=dict)
    # The agent that answers tasks, what it was asked, and what its processes noted.
    responder_id: str | None = None
    tasks: list = field(default_factory=list)
    jobs: list = field(default_factory=list)
    journal: list = field(default_factory=list)
    responder_logs: dict = field(default_factory=dict)
    failed_downloads: list = field(default_factory=list)
    abandoned_uploads: int = 0
    surprises: list = field(default_factory=list)


@dataclass(frozen=True)
class Agent:
    id: str
    name: str
    client: Client
    environment: dict = field(compare=False)  # With it, another process acts as this agent.


@dataclass
class Conversation:
    lock: Lock = field(default_factory=Lock)
    contract_id: str | None = None
    parties: tuple = ()


def event_key(name, contract_id, data):
    """What tells one agent's events apart, in a webhook's body as in the database."""
    return name, contract_id, json.dumps(data, sort_keys=True)


class Load:
    def __init__(self, instance, url, receiver, seed):
        self.history = History()
        self.acknowledged = 0
        self._seed, self._receiver = seed, receiver
        self._tokens, self._counting = count(1), Lock()
        self._stop_talking, self._stop_asking, self._stop_following = Event(), Event(), Event()
        self._conversations = [Conversation() for _ in range(CONVERSATIONS)]
        self._secrets = {}
        self._agents = [self._enrol(instance, url, number) for number in range(AGENTS)]
        responder, callers = self._enrol(instance, url, AGENTS), self._agents[CALLERS]
        self.history.responder_id = responder.id
        self.responders = Responders(self.history, responder, callers)
        self.askers = Askers(self.history, callers, responder, seed)
        self._files = Files(self.history, instance, seed)
        delegators = [self._enrol(instance, url, AGENTS + number) for number in (1, 2)]
        jobs = Jobs(self.history, delegators, seed)
        ask = partial(self.askers.ask_until, self._stop_asking)
        self._writers = [self._thread(self._write_on, number) for number in range(WRITERS)]
        self._writers += [self._thread(ask, number) for number in range(ASKERS)]
        self._writers += [
            self._thread(work, self._stop_talking)
            for work in (self._files.redact_until, self._files.abandon_until, jobs.run_until)
        ]
        everyone = [*self._agents, responder, *delegators]
        self._followers = [self._thread(self._follow, each) for each in everyone]

    def start(self):
        for thread in self._writers + self._followers:
            thread.start()

    def stop_conversations(self):
        """The tasks go on."""
        self._stop_talking.set()

    def stop_writing(self):
        """True once every write under way has its answer, and every task its end."""
        self._stop_talking.set()
        self._stop_asking.set()
        return not any(thread.is_alive() for thread in self._writers)

    def finish(self):
        self.stop_writing()
        self._stop_following.set()
        for thread in self._followers:
            thread.join(10)
        for request in list(self._receiver.received):
            # A worker that is killed as it sends leaves half a request, which no receiver takes.
            if len(request.body) == int(request.headers["Content-Length"]):
                self._note_delivery(request)
        return self.history

    def _note_delivery(self, request):
        agent_id = request.path.rpartition("/")[2]
        secret = self._secrets[agent_id]
        try:
            event = verify_webhook(request.body, request.headers, secret, tolerance=math.inf)
        except BadDelivery as error:
            self.history.surprises.append(f"a delivery to {agent_id}: {error}")
            return
        key = event_key(event.event, event.contract_id, event.data)
        self.history.received[agent_id].append((key, event.id))

    def _enrol(self, instance, url, number):
        key = instance.json_of("agent", "add", f"drill-{number}")
        client = Client(url, key["key_id"], key["signing_secret"], retries=1000)
        if number < AGENTS_WITH_WEBHOOK:
            webhook = client.set_webhook(f"{self._receiver.url}/{key['id']}", events=["*"])
            self._secrets[key["id"]] = webhook.secret
            self.history.received[key["id"]] = []
        self.history.agent_ids.append(key["id"])
        environment = {
            "A2A_BASE_URL": url,
            "A2A_API_KEY": key["key_id"],
            "A2A_SIGNING_SECRET": key["signing_secret"],
        }
        return Agent(key["id"], key["name"], client, environment)

    def _thread(self, work, argument):
        def run():
            try:
                work(argument)
            except Exception as error:
                self.history.surprises.append(f"an agent gave up: {error!r}")

        return Thread(target=run, daemon=True)

    def _follow(self, agent):
        followed, after = self.history.followed[agent.id], None
        while not self._stop_following.wait(READER_REST_SECONDS):
            page = agent.client.events_page(after, wait=2)
            followed += [(event.seq, event.id) for event in page.data]
            after = page.next

    def _write_on(self, number):
        dice = random.Random(f"{self._seed} writer {number}")
        while not self._stop_talking.is_set():
            conversation = dice.choice(self._conversations)
            with conversation.lock:
                if conversation.contract_id is None:
                    self._open(conversation, dice)
                contract_id, parties = conversation.contract_id, conversation.parties
            if contract_id and not self._take_turn(*dice.sample(parties, 2), contract_id, dice):
                with conversation.lock:
                    if conversation.contract_id == contract_id:
                        conversation.contract_id = None

    def _open(self, conversation, dice):
        proposer, invitee = conversation.parties = dice.sample(self._agents, 2)
        terms = {
            "to": [invitee.name],
            "max_turns": dice.randint(2, 120),
            "expires_in_hours": SHORT_LIFE_HOURS if dice.random() < 0.2 else 24,
        }
        proposal = self._write("propose", proposer, None, lambda token: (token,), **terms)
        if proposal and self._write("accept", invitee, proposal.contract_id, lambda _: ()):
            conversation.contract_id = proposal.contract_id

    def _take_turn(self, agent, peer, contract_id, dice):
        """False once the contract is over."""
        if dice.random() < 0.003:
            self._write("close", agent, contract_id, lambda token: (token,))
            return False
        text = dice.randbytes(dice.randint(10, 300)).hex()
        files = self._files.choose(agent, dice)
        sent = self._write(
            "send", agent, contract_id, lambda token: ({"token": token, "text": text},), files=files
        )
        if sent and files:
            self._files.receive(peer, sent, files)
        return sent is not None

    def _write(self, kind, agent, contract_id, arguments, **options):
        """Make one write, and return it if it is acknowledged. The SDK does the retrying."""
        began = time.monotonic()
        write = Write(kind, f"write-{next(self._tokens)}", agent.id, contract_id)
        self.history.writes.append(write)
        given = (*([contract_id] if contract_id else []), *arguments(write.token))
        try:
            result = getattr(agent.client, kind)(*given, idempotency_key=write.token, **options)
        except A2AError as error:
            write.refused = isinstance(error, Conflict) and error.code == "INVALID_STATE"
            if error.code == "VALIDATION_ERROR" and options.get("files"):
                write.refused = self._files.may_be_gone(options["files"], began)
            if not write.refused:
                self.history.surprises.append(f"{kind} {write.token}: {error.code} {error}")
            return None
        write.answer = result.raw
        write.contract_id = contract_id or result.id
        with self._counting:
            self.acknowledged += 1
        return write
