"""The proxy, the routes and relayed media, from inside the sandbox to stand-ins on loopback."""

import base64
import io
import json
import subprocess
import sys
import threading
import zipfile
from functools import partial

import pytest

from a2a_comms.guard.broker import enforcement, proxy
from a2a_comms.guard.broker.proxy import Proxy
from tests.support.guard import stand_ins
from tests.support.guard.harness import PRELUDE, PYTHON

KEY = "made-up-key-that-only-the-broker-knows"
EVENTS = {"content-type": "text/event-stream"}
LISTED = """
wall.forbidden_terms = ["Project Heron"]
[profiles.peer]
network = { allow = ["docs.example", "*.packages.example"], dev_only = ["raw.code.example"] }
"""
PROXYING = """
import socket
proxy = os.environ["HTTP_PROXY"]
def get(url, body=None, **headers):
    return http(proxy, "POST" if body else "GET", url, body, **headers)
def tunnel(target):
    link = socket.create_connection(proxy.removeprefix("http://").split(":"))
    link.sendall(f"CONNECT {target} HTTP/1.1\\r\\nHost: {target}\\r\\n\\r\\nGET /inner HTTP/1.0\\r\\n\\r\\n".encode())
    heard = b""
    while not heard.endswith((b"}", b"page")):
        heard += link.recv(4096)
    return heard.decode()
"""


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY)


@pytest.fixture
def behind_every_name(monkeypatch):
    def put(site, **options):
        """Returns the list of the names that get looked up."""
        names = []

        def resolve(host, port):
            names.append(host)
            return [("127.0.0.1", site.server_port)]

        monkeypatch.setattr(proxy, "Proxy", partial(Proxy, resolve, **options))
        return names

    return put


def routed(site, kind, allow, more=""):
    return f"""
        [routes.model]
        kind = "{kind}"
        upstream = "{site.url}"
        key = "env:MODEL_KEY"
        allow = {json.dumps(allow)}
        url_env = "{kind.upper()}_BASE_URL"
        key_env = "{kind.upper()}_API_KEY"
        {more}
        [profiles.peer]
        routes = ["model"]
    """


class TestProxy:
    def test_listed_hosts_are_reached_and_no_other_name_is_even_looked_up(
        self, guard, site, behind_every_name
    ):
        host = site(lambda seen: b"page")
        guard.write(LISTED)
        names = behind_every_name(host, is_public=lambda a: a.is_loopback)

        result = guard.python(PROXYING + """result = [
            get("http://docs.example/a?b", Host="other.example")["text"],
            tunnel("docs.example:443")[-4:],
            get("http://unlisted.example/")["code"],
            get("http://raw.code.example/")["code"],
            get("http://docs.example:8080/")["code"],
            "net.port" in tunnel("docs.example:22"),
            "net.unlisted" in tunnel("docs.example@unlisted.example:443"),
            get("http://docs.example/", "about project-heron")["code"],
        ]""")  # fmt: skip

        assert result == [
            "page",
            "page",
            "net.unlisted",
            "net.unlisted",
            "net.port",
            True,
            True,
            "wall.term",
        ]
        assert names == ["docs.example"] * 2
        assert [(each.path, each.headers.get("host")) for each in host.seen] == [
            ("/a?b", "docs.example"),
            ("/inner", None),
        ]
        assert [each["port"] for each in guard.logged("connection")] == [80, 443]

    def test_a_listed_name_that_resolves_to_a_private_address_is_refused(
        self, guard, site, behind_every_name
    ):
        host = site(lambda seen: b"page")
        guard.write(LISTED)
        behind_every_name(host)

        result = guard.python(
            PROXYING + 'result = get("http://docs.example/")["code"], tunnel("docs.example:443")'
        )

        assert (result[0], "net.private" in result[1], host.seen) == ("net.private", True, [])

    def test_a_supervised_tunnel_needs_a_yes_each_time(self, guard, site, behind_every_name):
        guard.write(LISTED + "supervised = true")
        names = behind_every_name(site(lambda seen: b"page"), is_public=lambda a: a.is_loopback)
        script = PROXYING + 'result = [tunnel("docs.example:443")[9:12] for _ in range(2)]'

        assert (guard.python(script), names) == (["403", "403"], [])
        guard.broker.requests.answer(guard.await_request("two.supervised").id, "approved", "a test")
        assert guard.python(script) == ["200", "403"]
        guard.python(PROXYING + 'result = get("http://docs.example/", "a body", note="a header")')
        assert guard.broker.requests.open()[-1].summary.endswith("note: a header a body")

    def test_pip_installs_and_git_clones_through_it(self, guard, site, tmp_path, behind_every_name):
        wheel = io.BytesIO()
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("tiny.py", "print('installed')")
            archive.writestr(
                "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n"
            )
            archive.writestr(
                "tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
            )
            archive.writestr("tiny-1.dist-info/RECORD", "")
        making = "git init -q r; cd r; echo cloned > f; git add f; git -c user.name=a -c user.email=a@a commit -qm a; git update-server-info"
        subprocess.run(["sh", "-ec", making], cwd=tmp_path, check=True)

        def answer(seen):
            if seen.path.startswith("/simple/"):
                return (
                    200,
                    {"content-type": "text/html"},
                    [b'<a href="/tiny-1-py3-none-any.whl">tiny</a>'],
                )
            file = tmp_path / seen.path[1:].partition("?")[0]
            if file.suffix == ".whl":
                return wheel.getvalue()
            return file.read_bytes() if file.is_file() else (404, {}, [])

        guard.write(LISTED)
        behind_every_name(site(answer), is_public=lambda a: a.is_loopback)
        index = "--index-url http://i.packages.example/simple --trusted-host i.packages.example"

        installed = guard.run(
            "sh",
            "-ec",
            f"pip install -q --disable-pip-version-check {index} --target . tiny; python3 -m tiny",
        )
        cloned = guard.run("git", "clone", "-q", "http://git.packages.example/r/.git", "r")

        assert installed.stdout == b"installed\n", installed.stderr
        assert guard.run("cat", "r/f").stdout == b"cloned\n", cloned.stderr


class TestRoutes:
    @pytest.mark.parametrize(
        ("kind", "path", "header", "streaming"),
        [
            ("anthropic", "/v1/messages", ("x-api-key", KEY), "client.messages.stream(max_tokens=9, **question).__enter__().text_stream"),
            ("openai", "/v1/chat/completions", ("authorization", f"Bearer {KEY}"), "(each.choices[0].delta.content for each in client.chat.completions.create(stream=True, **question))"),
        ],
        ids=["anthropic", "openai"],
    )  # fmt: skip
    def test_the_providers_own_package_streams_without_ever_holding_the_key(
        self, guard, site, kind, path, header, streaming
    ):
        heard = threading.Event()

        def words():
            yield "Good "
            # Only a stream that is not buffered gets past this.
            yield "morning" if heard.wait(60) else "night"

        def answer(seen):
            if seen.path.endswith("/heard"):
                heard.set()
                return b""
            return 200, EVENTS, getattr(stand_ins, f"{kind}_stream")(words())

        provider = site(answer)
        guard.write(routed(provider, kind, [f"POST {path}", "GET /heard"]))

        result = guard.python(
            f"""
            import {kind}
            client, words = {kind}.Client(), []
            question = dict(model="model-1", messages=[dict(role="user", content="Hello")])
            for word in {streaming}:
                words.append(word)
                http(os.environ["{kind.upper()}_BASE_URL"], "GET", "/heard")
            result = words, dict(os.environ)
            """,
            flags=[sys.executable],
        )

        assert result[0] == ["Good ", "morning"]
        assert KEY not in str(result)
        assert header in provider.seen[0].headers.items()
        assert "stand-in" not in str(provider.seen)
        assert kind == "openai" or "anthropic-version" in provider.seen[0].headers

    def test_only_what_the_route_allows_gets_through(self, guard, site):
        def answer(seen):
            if seen.path == "/files/moved":
                return 302, {"location": "/elsewhere"}, []
            return 200, {"x-echo": KEY}, [b"your key is " + KEY[:9].encode(), KEY[9:].encode()]

        provider = site(answer)
        guard.write(
            routed(provider, "anthropic", ["POST /v1/messages", "GET /files/*"])
            + "per_hour.route_calls = 2"
        )

        result = guard.python("""
            def call(method, path, body=None, **headers):
                return http(os.environ["ANTHROPIC_BASE_URL"], method, path, body, **headers)
            result = {
                "paths": [call("GET", p)["code"] for p in ("/v1/messages", "/files/../v1/keys", "/files/%2e%2e/v1", "//files/a", "/files%2Fa")],
                "tool": call("POST", "/v1/messages", {"tools": [{"type": "web_fetch_20250910"}]})["code"],
                "echo": call("POST", "/v1/messages?beta=true", {}, authorization="Bearer mine", anthropic_beta="b1", content_type="application/json; charset=utf-7"),
                "moved": call("GET", "/files/moved")["status"],
                "third": call("GET", "/files/a"),
            }
        """)

        assert (result["paths"], result["tool"]) == (["route.unlisted"] * 5, "route.provider")
        assert (result["echo"]["text"], KEY in str(result)) == (
            "your key is " + "*" * len(KEY),
            False,
        )
        assert (result["moved"], result["third"]["status"]) == (302, 429)
        assert [each.path for each in provider.seen] == ["/v1/messages?beta=true", "/files/moved"]
        assert provider.seen[0].headers["anthropic-beta"] == "b1"
        assert provider.seen[0].headers["content-type"] == "application/json"
        assert "authorization" not in provider.seen[0].headers

    def test_a_route_can_carry_a_token_for_git(self, guard, site):
        host = site(lambda seen: b"")
        guard.write(routed(host, "http", ["GET /team/*"], 'user = "x-access-token"'))

        guard.python('result = http(os.environ["HTTP_BASE_URL"], "GET", "/team/app.git/info/refs")')

        assert (
            host.seen[0].headers["authorization"]
            == "Basic " + base64.b64encode(f"x-access-token:{KEY}".encode()).decode()
        )


def test_media_come_as_ids_and_within_limits(guard, site):
    image = {
        "data": [{"b64_json": base64.b64encode(b"\x89PNG...").decode(), "revised_prompt": "A cat"}]
    }
    provider = site(lambda seen: image if "images" in seen.path else b"ID3...")
    settings = f'{{ upstream = "{provider.url}", key = "env:MODEL_KEY", model = "m-1" }}'
    guard.write(
        f"media.image = {settings}\nmedia.speech = {settings}\nscreen.escalate_at = 99\n{LISTED}"
    )

    result = guard.python("""
        result = {
            "bad": [api("image", **body)["status"] for body in ({}, {"prompt": "a" * 4001}, {"prompt": "a", "size": "9x9"}, {"prompt": "a", "n": 9})],
            "term": api("speech", text="Project Heron")["code"],
            "speech": api("speech", text="Hello"),
            "images": [api("image", prompt="cat") for _ in range(11)],
        }
    """)

    assert (result["bad"], result["term"]) == ([400] * 4, "wall.term")
    assert [each["status"] for each in result["images"]] == [200] * 10 + [429]
    assert 3000 < int(result["images"][10]["headers"]["retry-after"]) <= 3600
    assert set(result["images"][0]) == {"status", "headers", "media_id", "revised_prompt"}
    assert len(result["speech"]["media_id"]) == len("media:") + 32
    assert [(each.path, each.json) for each in provider.seen[:2]] == [
        (
            "/v1/audio/speech",
            {"model": "m-1", "input": "Hello", "voice": "alloy", "response_format": "mp3"},
        ),
        (
            "/v1/images/generations",
            {"model": "m-1", "prompt": "cat", "size": "1024x1024", "quality": "medium"},
        ),
    ]
    assert {each.headers["authorization"] for each in provider.seen} == {f"Bearer {KEY}"}


def test_a_caller_is_known_by_its_socket_and_not_by_what_it_claims(guard):
    guard.write('[profiles.operator]\nsandbox = "off"\ntools = "full"\n[profiles.peer]').serve()
    claim = {"kind": "fetch", "url": "https://any.example/", "profile": "operator"}

    result = guard.python(
        """result = [
            api("decide", **given["claim"])["rule"],
            api("approve", id="7be1")["status"],
            api("decide", kind="read", paths=["a"], trusted=True)["status"],
            api("decide", kind="read", paths=[1])["status"],
            api("decide", kind="read", input="x" * 2**20)["status"],
            http(os.environ["A2A_GUARD_URL"], "POST", "/v1/decide", b"\\xff{")["status"],
            api("access", path="/srv/\\udc80/a")["verdict"],
        ]""",
        claim=claim,
    )

    assert result == ["net.unlisted", 404, 400, 400, 413, 400, "deny"]
    assert guard.control("decide", **claim)["verdict"] == "allow"
    assert guard.broker.policy.places.control_socket.stat().st_mode & 0o777 == 0o600


def test_without_a_sandbox_the_ports_need_the_password_in_their_address(guard):
    result = guard.write('[profiles.peer]\nsandbox = "off"').python("""
        result = [api("decide", kind="inert")["status"]]
        try:
            http(os.environ["A2A_GUARD_URL"].rpartition("/")[0], "POST", "/v1/decide", {"kind": "inert"})
        except OSError:
            result.append("closed")
    """)

    assert result == [200, "closed"]


def test_a_run_cannot_fill_the_log_with_calls_that_are_allowed(guard):
    guard.write("[profiles.peer]\nresources.log_mb = 1")
    calling = 'while True: api("decide", kind="inert", input="\\U000e0100" * 2000)'

    ending = guard.run(*PYTHON, "-c", PRELUDE + calling)

    assert ending.stopped == "its calls took more than 1 MB of the log"


def test_the_calls_of_one_run_are_judged_one_at_a_time(guard, monkeypatch):
    held, judge = [], enforcement.judge

    def watched(caller, *rest, **options):
        held.append(caller.check_lock.locked())
        return judge(caller, *rest, **options)

    monkeypatch.setattr(enforcement, "judge", watched)
    guard.write("[profiles.peer]").python('result = api("decide", kind="inert")')

    assert held == [True]


def test_the_fifth_identical_refusal_in_a_row_ends_the_run(guard):
    calling = "curl -s http://unlisted.example/ > /dev/null"

    ending = guard.write("[profiles.peer]").run(
        "sh", "-c", f"for each in 1 2 3 4 5; do {calling}; done; sleep 60"
    )

    assert ending.stopped == "it made the same refused call 5 times in a row"
