"""Caddy, on loopback and with certificates of its own: under `up --domain`, and as in Compose."""

import json
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from threading import Event
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
from django.conf import settings

from a2a.server.data_folder import DataFolder
from a2a.server.embedded import https, programs
from tests.support.browser import PASSWORD, Browser
from tests.support.client.stand_ins import SECRET, signed
from tests.support.files import digest, download, send_file, some_bytes, try_upload
from tests.support.instance import Instance, eventually, has_ended
from tests.support.memory import growth_of
from tests.support.peer import TLS, code, http, ok
from tests.support.programs.tools import output_of
from tests.support.receiver import Receiver, answer
from tests.system.deploy import files
from tests.system.deploy.processes import Processes
from tests.system.deploy.uploads import answer_to_a_start


class Public(Instance):
    """Started by the systemd unit's command."""

    @staticmethod
    def command(*arguments):
        if arguments[0] == "up":
            _, *words = (w.replace("${DOMAIN}", "localhost") for w in files.unit_command("up"))
            arguments = *words, *arguments[1:], "--https-port=0", "--http-port=0"
        return Instance.command(*arguments)


def listeners(process):
    return {each.laddr for each in process.net_connections() if each.status in ("LISTEN", "NONE")}


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    with Public(tmp_path_factory.mktemp("public") / "a b", {"A2A_WEB_WORKERS": "1"}) as running:
        TLS.load_verify_locations(re.search("must trust (.*)", running.banner)[1])
        yield running


@pytest.fixture(scope="module")
def pair(public):
    return public.add_agent("alpha"), public.add_agent("beta")


def composes_caddy(verb):
    _, _, *options = json.loads(files.dockerfile("CMD")[0])
    own = [each.replace("/etc/caddy/Caddyfile", str(https.CADDYFILE)) for each in options]
    return [programs.caddy(), verb, *own]


def homes(folder):
    return dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Compose's Caddy, in front of a stand-in for the web server."""
    folder = tmp_path_factory.mktemp("caddy")
    with Processes(folder) as site, Receiver() as site.web:

        class AlsoGet(site.web.RequestHandlerClass):
            def do_GET(self):
                self.headers["Content-Length"] = "0"
                self.do_POST()

        site.web.RequestHandlerClass = AlsoGet
        local, site.receive_port = (
            https.Site("localhost", None, site.port(), site.port()),
            site.port(),
        )
        routes = files.service("caddy")["environment"]["MORE_ROUTES"]
        variables = local.variables(f"127.0.0.1:{site.web.port}") | homes(folder)
        variables["MORE_ROUTES"] = files.rewritten(
            routes, {"receive:8080": f"127.0.0.1:{site.receive_port}"}
        )
        site.start("caddy", composes_caddy("run"), env=variables)
        site.wait_for("caddy", lambda: https.has_certificate(local))
        site.url = local.url
        TLS.load_verify_locations(https.root_certificate(DataFolder(folder)))
        yield site


class TestUpWithADomain:
    def test_agents_talk_over_https_under_their_true_address(self, public, pair):
        alpha, beta = pair
        contract = alpha.agree(beta)

        sent = alpha.send(contract)

        assert public.url.startswith("https://localhost:")
        assert beta.messages(contract) == [ok(sent)]
        assert ok(alpha.get("/agents/%62eta"))["id"] == beta.id
        assert sent.headers["Strict-Transport-Security"] == "max-age=300"
        assert {str(each["address"]) for each in public.audit("contract_id", contract)} == {
            "127.0.0.1"
        }
        # The web server believes the address that Caddy names, as it does from anyone on loopback.
        web_process = public.child("granian").children()[0]
        past_caddy = SimpleNamespace(url="http://{}:{}".format(*listeners(web_process).pop()))
        ok(alpha.at(past_caddy).send(contract))
        assert str(public.audit("contract_id", contract)[-1]["address"]).startswith("2001:db8:")

    def test_a_person_signs_in_and_other_commands_know_the_address(self, public):
        link = re.search(r"First admin +(\S+)", public.banner)[1]
        with Browser(public.url) as browser:
            browser.headers["Origin"] = public.url
            browser.submit(link, username="boss", password=PASSWORD, password_again=PASSWORD)

            assert browser.is_signed_in
            assert {cookie.secure for cookie in browser.cookies.jar} == {True}
        results = {each["check"]: each["detail"] for each in public.json_of("doctor")["checks"]}
        assert results["web server"] == f"{public.url} is ready."

    def test_it_opens_two_ports_of_which_one_only_redirects(self, public):
        opened = listeners(public.child("--adapter"))
        (plain,) = {each.port for each in opened} - {urlsplit(public.url).port}

        redirect = http.get(f"http://localhost:{plain}/agents?a=b")

        assert [each.ip for each in opened] == ["127.0.0.1"] * 2
        assert redirect.headers["Location"] == f"{public.url}/agents?a=b"

    def test_the_largest_file_passes_without_being_held(self, public, pair):
        (alpha, beta), data = pair, some_bytes(2**20) * 100
        contract = alpha.agree(beta)

        with growth_of([public.child("--adapter")]) as growth:
            send_file(alpha, contract, data)
            assert digest(download(beta, contract, data).content) == digest(data)

        assert growth.megabytes < 30

    def test_the_server_judges_an_upload_by_its_head(self, pair):
        assert answer_to_a_start(pair[0], 2**30) == (413, "FILE_LIMIT")
        assert code(try_upload(pair[0], bytes(101 * 2**20))) == (413, "FILE_LIMIT")

    def test_a_waiter_that_goes_gives_up_its_place(self, public, pair):
        _, beta = pair
        request = beta.build("GET", f"/events?after={ok(beta.get('/events'))['next']}&wait=60")
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        plain = socket.create_connection(("127.0.0.1", request.url.port))
        with TLS.wrap_socket(plain, server_hostname="localhost") as client:
            client.sendall(f"GET {request.url.raw_path.decode()} HTTP/1.1\r\n{head}\r\n".encode())
            eventually(lambda: public.redis.exists(f"a2a:waiting:{beta.id}"))

        eventually(lambda: not public.redis.exists(f"a2a:waiting:{beta.id}"), 50)

    def test_stopping_answers_a_waiter_and_ends_caddy_whose_state_stays(self, public, pair):
        _, beta = pair
        caddy, last = public.child("--adapter"), ok(beta.get("/events"))["next"]
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(beta.get, f"/events?after={last}&wait=60")
            eventually(lambda: public.redis.exists(f"a2a:waiting:{beta.id}"))
            public.stop()

        assert ok(waiting.result())["data"] == []
        assert has_ended(caddy)
        assert list(public.folder.glob("caddy/certificates/local/localhost/*.crt"))


class TestComposesCaddy:
    def test_a_public_name_gets_a_valid_configuration(self, tmp_path):
        """Neither command starts anything, so no authority is asked."""
        variables = files.service("caddy")["environment"] | homes(tmp_path)
        output_of(*composes_caddy("validate"), env=variables)

        adapted = json.loads(output_of(*composes_caddy("adapt"), env=variables))

        servers = adapted["apps"]["http"]["servers"].values()
        assert adapted["admin"]["disabled"]
        assert sorted(each["listen"] for each in servers) == [[":443"], [":80"]]
        assert "internal" not in str(adapted["apps"].get("tls"))
        assert "max-age=31536000" in str(servers)
        assert f"'read_timeout': {settings.A2A_UNUSED_FILE_SECONDS * 10**9}" in str(servers)
        for server in servers:
            assert server["read_header_timeout"] == 10e9
            assert "write_timeout" not in server

    @pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
    def test_a_stream_is_not_held_back(self, site, kind):
        arrived = Event()

        def stream(handler):
            handler.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n\r\nfirst\n".encode())
            handler.wfile.write(b"then\n" if arrived.wait(60) else b"too late\n")

        site.web.behave = stream
        with http.stream("POST", site.url, content=b"{}") as response:
            lines = response.iter_lines()
            assert next(lines) == "first"
            arrived.set()
            assert list(lines) == ["then"]

    def test_a_request_is_passed_on_only_when_its_body_is_whole(self, site):
        """Otherwise a quick answer can overtake Caddy's last read of the body, and is cut short."""
        heard, site.web.behave = [], answer(200)

        def note(handler):
            heard.append(handler.path)
            handler.do_POST()

        plain = socket.create_connection(("127.0.0.1", urlsplit(site.url).port))
        largest = settings.A2A_MAX_BODY_BYTES
        with (
            patch.object(site.web.RequestHandlerClass, "do_PUT", note, create=True),
            closing(HTTPConnection("localhost")) as slow,
        ):
            slow.sock = TLS.wrap_socket(plain, server_hostname="localhost")
            slow.request("PUT", "/slow", b"x" * (largest - 1), {"Content-Length": largest})
            for _ in range(3):
                http.put(f"{site.url}/quick", content=b"x")
            slow.send(b"x")

            assert slow.getresponse().status == 200
        assert heard == ["/quick"] * 3 + ["/slow"]

    def test_a_request_that_the_server_died_on_is_not_repeated_or_logged(self, site):
        def keep_open(handler):
            handler.protocol_version, handler.close_connection = "HTTP/1.1", False
            answer(200)(handler)

        def die(handler):
            handler.close_connection = True

        site.web.behave = keep_open
        http.get(site.url)
        site.web.behave, before = die, len(site.web.received)

        failed = http.get(f"{site.url}/join?token=hush", headers={"X-Signature": "hush"})

        assert (failed.status_code, len(site.web.received) - before) == (502, 1)
        eventually(lambda: '"status":502' in site.log("caddy"))
        assert "hush" not in site.log("caddy")

    def test_the_receive_service_gets_its_deliveries(self, site):
        receive, here = (
            files.service("receive"),
            {"0.0.0.0": "127.0.0.1", "8080": site.receive_port},
        )
        own = {
            "PATH": str(Path(sys.executable).parent),
            "A2A_CONFIG_DIR": str(site.folder),
            "A2A_WEBHOOK_SECRET": SECRET,
        }
        command = [here.get(word, word) for word in receive["command"]]
        site.start("receive", command, env=receive["environment"] | own)
        site.wait_for("receive", lambda: "Receiving" in site.log("receive"))

        def deliver(body, headers):
            return http.post(f"{site.url}/receive", content=body, headers=headers).status_code

        assert [deliver(*signed("genuine")), deliver(*signed("forged", secret="other"))] == [
            200,
            401,
        ]
        assert re.findall("genuine|forged", site.log("receive")) == ["genuine"]
