import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median
from urllib.parse import urlsplit

from tests.support.instance import eventually
from tests.support.peer import http, ok
from tests.support.receiver import Receiver

ROUNDS = 100
HANGING = 50
WAITERS = 1000
SETTLE = 0.03  # for a long-poll to reach the server, or a delivery to be recorded
HOOK = "/agents/me/webhook"
BACKLOG = """
    INSERT INTO webhooks_delivery (
        id, webhook_id, agent_id, event, data, occurred_at, despite_freeze, status, next_attempt_at, created_at
    )
    SELECT gen_random_uuid(), id, agent_id, 'message', '{}', now(), false, 'pending', now(), now()
    FROM webhooks_webhook, generate_series(1, 1000) WHERE id = ANY (%s::uuid[])
"""


class Pair:
    def __init__(self, instance, name):
        self.sender = instance.add_agent(f"{name}-sender")
        self.peer = instance.add_agent(f"{name}-peer")
        self.contract = self.sender.agree(self.peer, max_turns=10_000)

    def send(self):
        """When a send of about 450 bytes left, and when its 201 was back."""
        fields = {"content": {"text": "x" * 420}}
        request = self.sender.build("POST", f"/contracts/{self.contract}/messages", fields)
        time.sleep(SETTLE)
        started = time.perf_counter()
        ok(http.send(request))
        return started, time.perf_counter()


def delays(instance):
    """From a send's 201 until the peer has the event, in sends that nobody is listening to."""
    quiet, waiting, hooked = (Pair(instance, name) for name in ("quiet", "waiting", "hooked"))
    cursor = ok(waiting.peer.get("/events?after=latest"))["next"]
    sends, to_waiter, to_webhook = [], [], []

    def wait(after):
        assert ok(waiting.peer.get(f"/events?after={after}&wait=30"))["data"]
        return time.perf_counter()

    with ThreadPoolExecutor(1) as thread, Receiver() as receiver:
        ok(hooked.peer.post(HOOK, {"url": receiver.url}))
        for turn in range(ROUNDS):
            started, answered = quiet.send()
            sends.append(answered - started)
            heard = thread.submit(wait, cursor + turn)
            answered = waiting.send()[1]
            to_waiter.append(heard.result() - answered)
            answered = hooked.send()[1]
            to_webhook.append(receiver.next().at - answered)
    return {
        "feed_delay_in_sends": median(to_waiter) / median(sends),
        "webhook_delay_in_sends": median(to_webhook) / median(sends),
    }


@contextmanager
def hanging_receivers(sender, agents):
    """Each has read nothing and said nothing of one delivery, for as long as the block lasts."""
    with socket.create_server(("127.0.0.1", 0), backlog=HANGING) as listener, ExitStack() as held:
        listener.settimeout(30)
        urls = [f"http://127.0.0.1:{listener.getsockname()[1]}/{n}" for n in range(HANGING)]
        hooks = list(zip(agents * 10, urls, strict=True))
        for agent, url in hooks:
            ok(agent.post(HOOK, {"url": url}))
        ok(sender.act("cancel", sender.propose(*agents)))
        for _ in range(HANGING * 2):  # the invitation and the cancellation
            held.enter_context(listener.accept()[0])
        yield
        for agent, url in hooks:
            ok(agent.request("DELETE", HOOK, {"url": url}))
    time.sleep(1)


@contextmanager
def dead_receivers(instance, agent):
    """Ten closed ports, each with a backlog of 1,000 deliveries."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = [f"http://127.0.0.1:{closed.getsockname()[1]}/{n}" for n in range(10)]
        hooks = [ok(agent.post(HOOK, {"url": url}))["id"] for url in urls]
        instance.sql(BACKLOG, hooks)
        time.sleep(1)
        yield
        for url in urls:
            ok(agent.request("DELETE", HOOK, {"url": url}))
    time.sleep(1)


def beside_trouble(instance):
    """From the start of a send to a healthy webhook, with others in trouble against with none."""
    pair = Pair(instance, "healthy")
    slow = [instance.add_agent(f"slow-{n}") for n in range(HANGING // 10)]
    alone, hanging, dead = [], [], []

    def measure(samples):
        for _ in range(ROUNDS // 4):
            started, _ = pair.send()
            samples.append(receiver.next().at - started)

    with Receiver() as receiver:
        ok(pair.peer.post(HOOK, {"url": receiver.url, "events": ["message"]}))
        for _ in range(4):
            measure(alone)
            with hanging_receivers(pair.sender, slow):
                measure(hanging)
            with dead_receivers(instance, slow[0]):
                measure(dead)
    return {
        "webhook_beside_hanging": median(hanging) / median(alone),
        "webhook_beside_dead": median(dead) / median(alone),
    }


def waiter_memory(instance):
    """How much the web processes grow for each waiting request, after a first hundred."""
    agent, address = instance.add_agent("waiter"), urlsplit(instance.url)
    web = instance.child("granian").children()

    def resident_with(count, connections):
        while (seated := instance.redis.zcard(f"a2a:waiting:{agent.id}")) < count:
            for _ in range(10):
                request = agent.build("GET", "/events?wait=60")
                head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
                connection = socket.create_connection((address.hostname, address.port))
                connections.enter_context(connection)
                connection.sendall(
                    b"GET %s HTTP/1.1\r\n%s\r\n" % (request.url.raw_path, head.encode())
                )
            eventually(lambda: instance.redis.zcard(f"a2a:waiting:{agent.id}") == seated + 10)
        time.sleep(2)
        return sum(process.memory_info().rss for process in web)

    with ExitStack() as connections:
        before = resident_with(100, connections)
        after = resident_with(100 + WAITERS, connections)
    return {"idle_waiter_kilobytes": (after - before) / WAITERS / 1000}
