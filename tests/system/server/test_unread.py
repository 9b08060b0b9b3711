"""Answers that are read slowly or never: their deadline, their bounds, and their end."""

import copy
import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse

import httpx
import psutil
import pytest
from django.conf import settings

from a2a.http import unread
from a2a.server import command_lines, ports
from contracts import revocation
from tests.support.bridge.caller import Caller, fault, lengthen, message
from tests.support.instance import eventually
from tests.support.peer import API, code, http, new_address, ok

# Far less than the usual deadline, so a connection that closes within it was closed for a reason.
SOON = unread.READ_SECONDS / 2


class WebProcess:
    """One more web process on the instance's stores, with clients that read nothing."""

    def __init__(self, process, port):
        self._process, self._port, self.url = process, port, f"http://127.0.0.1:{port}"
        self.clients = ExitStack()

    def is_up(self):
        with suppress(httpx.TransportError):
            return http.get(f"{self.url}{API}/status").is_success

    def ask(self, request, times=1):
        """Gives the client's socket once the answer has begun to arrive."""
        client = self.clients.enter_context(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(60)
        client.connect(("127.0.0.1", self._port))
        start = f"{request.method} {request.url.raw_path.decode()} HTTP/1.1"
        lines = [start, *(f"{name}: {value}" for name, value in request.headers.items()), "", ""]
        client.sendall(("\r\n".join(lines).encode() + request.read()) * times)
        client.recv(1, socket.MSG_PEEK)
        return client

    def still_open(self, *clients):
        """As the server sees it."""
        workers = psutil.Process(self._process.pid).children()
        found = (each for worker in workers for each in worker.net_connections("tcp"))
        ports = {each.raddr.port for each in found if each.raddr and each.laddr.port == self._port}
        return [each for each in clients if each.getsockname()[1] in ports]

    def used_by(self, peer):
        peer = copy.copy(peer)
        peer.url = self.url
        return peer


@contextmanager
def web_process(instance, application):
    port = ports.free_port("127.0.0.1", 0)
    command = [
        "--workers=1" if word.startswith("--workers=") else word
        for word in command_lines.web("127.0.0.1", port)[:-1]
    ]
    options = {"cwd": settings.BASE_DIR, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, application], env=instance.environment, **options) as process:
        web = WebProcess(process, port)
        try:
            with web.clients:
                eventually(web.is_up)
                yield web
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def usual(instance):
    with web_process(instance, "a2a.asgi:application") as running:
        yield running


@pytest.fixture
def web(usual):
    with usual.clients:
        yield usual


@pytest.fixture(scope="module")
def impatient(instance):
    with web_process(instance, "tests.system.server.short_deadline:application") as running:
        yield running


def long_task(caller, alpha, beta, updates=20):
    task = caller.ask(contextId=alpha.agree(beta, max_turns=200), messageId="long")
    lengthen(beta, task, updates)
    return task


def status_of(client):
    return int(client.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL)[9:])


def unread_at_every_door(web, browser, admin, alpha, beta):
    """Clients by the credential that they used, each with a long answer."""
    caller = Caller(web.used_by(alpha), beta)
    task = caller.ask(contextId=alpha.agree(beta), messageId="long")
    contract = f"/contracts/{task['contextId']}"
    early = web.ask(caller.build("SubscribeToTask", id=task["id"]))
    lengthen(beta, task, 20)
    repeat = message(messageId="long", contextId=task["contextId"])
    browser.sign_in(admin.name)
    return {
        "key": [
            web.ask(alpha.build("GET", path))
            for path in ("/events", f"{contract}/messages", f"{contract}/transcript")
        ],
        "token": [
            early,
            web.ask(caller.build("GetTask", id=task["id"])),
            web.ask(caller.build("ListTasks")),
            web.ask(caller.build("SubscribeToTask", id=task["id"])),
            web.ask(caller.asking(messageId="long", contextId=task["contextId"])),
            web.ask(caller.build("SendStreamingMessage", message=repeat)),
            web.ask(caller.build("CancelTask", id=task["id"])),
            web.ask(caller.build("SendMessage", message=repeat)),
        ],
        "sign-in": [web.ask(browser.build_request("GET", f"{contract}/transcript"))],
    }, caller


def test_an_answer_that_is_not_read_loses_its_connection(impatient, browser, admin, alpha, beta):
    by_credential, _ = unread_at_every_door(impatient, browser, admin, alpha, beta)
    clients = [client for each in by_credential.values() for client in each]

    eventually(lambda: not impatient.still_open(*clients), SOON)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has TCP_USER_TIMEOUT.")
def test_so_do_short_answers_to_a_stranger_that_pile_up(impatient):
    headers = {"X-Forwarded-For": new_address()}
    request = http.build_request("GET", f"{impatient.url}/sign-in", headers=headers)

    client = impatient.ask(request, times=200)

    eventually(lambda: not impatient.still_open(client), SOON)


def test_a_steady_reader_finishes_however_long_it_takes(impatient, alpha, beta):
    contract = long_task(Caller(alpha, beta), alpha, beta, 40)["contextId"]
    answer = HTTPResponse(impatient.ask(alpha.build("GET", f"/contracts/{contract}/transcript")))
    answer.begin()
    body = b""

    while piece := answer.read(20_000):  # for five seconds in all
        body += piece
        time.sleep(0.05)

    assert len(json.loads(body)["messages"]) == 41


def test_the_answers_of_a_credential_are_dropped_when_it_is_revoked(
    web, shell, browser, new_operator, alpha, beta
):
    admin = new_operator(is_admin=True)
    clients, caller = unread_at_every_door(web, browser, admin, alpha, beta)
    revoking = {
        "token": lambda: ok(
            web.used_by(alpha).post(f"/agents/me/tokens/{caller.token['id']}/revoke")
        ),
        "sign-in": lambda: browser.submit("/sign-out"),
        "key": lambda: revocation.revoke_key(shell, alpha.name, alpha.key_id),
    }

    for credential, revoke in revoking.items():
        revoke()
        its_own = clients.pop(credential)
        eventually(lambda: not web.still_open(*its_own), SOON)  # noqa: B023
        assert all(web.still_open(*others) == others for others in clients.values())


def test_a_token_that_reads_nothing_holds_little_and_locks_out_nobody_else(web, alpha, beta):
    alpha = web.used_by(alpha)
    hoarder, other = Caller(alpha, beta, "rest"), Caller(alpha, beta)
    task, short = long_task(hoarder, alpha, beta), hoarder.ask()
    most = unread.MAX_PER_CREDENTIAL // unread.size_with_piece()

    reads = [web.ask(hoarder.build("GetTask", id=task["id"])) for _ in range(most)]

    assert fault(hoarder.call("GetTask", id=task["id"])) == (429, "RATE_LIMITED")
    assert hoarder.get(short) == short
    assert len(other.get(task)["history"]) == len(alpha.messages(task["contextId"])) == 21

    # A write cannot be refused once it is done, so the stalest answers make room for its own.
    repeat = hoarder.asking(messageId="long", contextId=task["contextId"])
    repeats = [web.ask(repeat) for _ in range(20)]

    assert set(map(status_of, repeats)) == {200}
    eventually(lambda: len(web.still_open(*reads, *repeats)) <= most, SOON)
    assert web.still_open(*repeats) == repeats
    ok(alpha.post(f"/agents/me/tokens/{hoarder.token['id']}/revoke"))


def test_a_key_with_unread_pages_is_refused_only_long_answers(web, alpha, beta):
    alpha = web.used_by(alpha)
    contract = long_task(Caller(alpha, beta), alpha, beta, 60)["contextId"]
    path = f"/contracts/{contract}/messages?per_page=100"

    statuses = [status_of(web.ask(alpha.build("GET", path))) for _ in range(11)]

    assert statuses == [200] * 10 + [429]  # of 3 MB each
    assert code(alpha.get("/events")) == (429, "RATE_LIMITED")
    ok(alpha.get("/agents/me/keys")), ok(alpha.send(contract))
    web.clients.close()
    eventually(lambda: alpha.get(path).is_success, SOON)


@pytest.mark.parametrize("path", [f"{API}/openapi.json", "/static/django_htmx/htmx-2.js"])
def test_a_strangers_large_answer_comes_whole_and_leaves_its_connection_in_use(web, path):
    with httpx.Client(trust_env=False, headers={"X-Forwarded-For": new_address()}) as client:
        answers = [client.request(method, web.url + path) for method in ("GET", "HEAD", "GET")]

    assert [each.status_code for each in answers] == [200] * 3
    assert len(answers[0].content) > unread.SMALL_BYTES
    assert answers[0].content == answers[2].content
    assert len({each.extensions["network_stream"] for each in answers}) == 1


def test_http_2_is_not_spoken_since_its_clients_could_stall_unseen(web):
    with socket.create_connection(("127.0.0.1", httpx.URL(web.url).port), 60) as client:
        client.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")

        assert client.recv(5) in (b"", b"HTTP/")
