"""Filling an instance, and its agents' machines, with the released programs alone.

What is made here is a record of the release, so this file changes only to store more.
"""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.bridge.caller import AT_ONCE, Caller, message, reply
from tests.support.browser import PASSWORD, Browser, link_in, totp_code
from tests.support.client.commands import Background
from tests.support.client.stand_ins import SECRET, signed
from tests.support.guard.stand_ins import anthropic_message
from tests.support.instance import eventually
from tests.support.peer import http, ok
from tests.support.programs.releases import released_python
from tests.support.receiver import answer

AWKWARD = {"text": "tab\t, line\n\\.\n, \\N, \u0000 and 🙂", "n": 10**30}
ROUTE = """
[routes.model]
kind = "anthropic"
upstream = "{url}"
key = "env:MODEL_KEY"
allow = []
"""
GRANT = """
import sys
from pathlib import Path
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.policy.places import Grant
with Broker.open(Path("guard.toml").resolve()) as broker:
    broker.grants.add(Grant(Path(sys.argv[1]), "read"), "operator", "", always=True)
"""


class Machine:
    """An agent's machine, with a home of its own, on which one release's `a2a` is installed."""

    def __init__(self, python, home):
        self.python, self.home = python, home
        self.variables = {
            "HOME": str(home),
            "A2A_CONFIG_DIR": str(home / "config"),
            "A2A_WEBHOOK_SECRET": SECRET,
            "MODEL_KEY": "a made-up key for the stand-in",
        }
        (home / "agent").mkdir(parents=True, exist_ok=True)

    def _command(self, arguments):
        return [self.python, "-P", "-m", "a2a_comms", *map(str, arguments)]

    def run(self, *arguments, **options):
        return self._finished(arguments, 0, **options).stdout

    def refusal(self, *arguments, **options):
        return self._finished(arguments, 1, **options).stderr

    def _finished(self, arguments, code, stdin="", command=None):
        done = subprocess.run(
            command or self._command(arguments),
            input=stdin,
            env=os.environ | self.variables,
            cwd=self.home / "agent",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == code, f"{arguments}\n{done.stdout}{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options))

    def events(self, *options):
        lines = self.run("listen", "--once", "--json", *options).splitlines()
        return [json.loads(line) for line in lines]

    def start(self, *arguments):
        return Background(self.home / "agent", self._command(arguments), self.variables)

    @contextmanager
    def receiving(self):
        """Gives a function that posts a delivery to `a2a receive`, which notes each in a file."""
        with self.start("receive", "--port=0", "--exec", f"cat >> {self.home}/received") as process:
            url = process.says(r"at (http://127\.0\.0\.1:\d+)\. ")[1]

            def post(delivery_id):
                body, headers = signed(delivery_id)
                assert http.post(url, content=body, headers=headers).is_success

            yield post


def local_server(seen):
    """Plays the model of a guard, and the A2A server behind `a2a front`."""
    if seen.path == "/v1/messages":
        return anthropic_message("the model's answer")
    if seen.method == "GET":
        interface = {"url": "http://local/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        return {"name": "local", "supportedInterfaces": [interface]}
    said = message("the server's answer", role="ROLE_AGENT", contextId="its-own-context")
    return {"jsonrpc": "2.0", "id": seen.json["id"], "result": {"message": said}}


def back_up(release, file):
    done = release.server("backup", str(file), "--passphrase-stdin", stdin=PASSWORD)
    assert done.returncode == 0, done.stderr
    return file


def filled_tables(release):
    tables = release.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {table for table in tables if release.sql(f"SELECT 1 FROM {table} LIMIT 1")}


def freeze(release, made):
    """The kill switch ends every contract, so a frozen instance is kept apart, as a backup."""
    made.filled = filled_tables(release)  # the first admin ends the link that makes one
    release.server("operator", "add", "ada", "--admin", "--password-stdin", stdin=PASSWORD)
    made.alpha, made.beta, made.gamma = map(release.add_agent, ("alpha", "beta", "gamma"))
    made.stopped = made.alpha.agree(made.beta)
    release.output_of("freeze", "--reason", "a drill")
    made.frozen_backup = back_up(release, made.folder / "frozen.a2abackup")
    made.filled |= filled_tables(release)
    made.admin = made.exits.enter_context(Browser(release.url))
    made.admin.sign_in("ada")
    assert made.admin.submit("/kill-switch/off", password=PASSWORD).status_code == 302


def people(release, made):
    release.output_of("team", "add", "ops")
    release.server("operator", "add", "max", "--team=ops", "--password-stdin", stdin=PASSWORD)
    with Browser(release.url) as browser:
        browser.sign_in("max")
        for name in ("paused-1", "paused-2", "misbehaving"):
            browser.submit("/new-agent", name=name, handover="link")
        browser.submit("/agents/misbehaving/suspend", reason="It loops")
        browser.submit("/my-agents/pause")
        browser.submit("/account/totp", password=PASSWORD)
        page = browser.get("/account/totp/confirm").text
        made.totp_secret = re.search(r"secret=([A-Z2-7]+)", page)[1]
        page = browser.submit("/account/totp/confirm", code=totp_code(made.totp_secret)).text
    made.recovery_codes = re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1].split()
    made.invitation = link_in(made.admin.submit("/people/invite", role="admin", password=PASSWORD))
    made.join_link = release.json_of("agent", "invite", "late")["url"]
    page = made.admin.submit("/alerts", url=made.alerts.url).text
    made.alert_secret = re.search(r"whsec_[\w+/=]+", page)[0]


def credentials(release, made):
    gamma = made.gamma
    made.revoked = gamma.with_key(release.json_of("key", "issue", "gamma"))
    ok(gamma.revoke(made.revoked.key_id))
    made.replaced, made.gamma = gamma, gamma.with_key(ok(gamma.rotate()))
    made.suspended, made.retired = release.add_agent("suspended"), release.add_agent("retired")
    release.output_of("agent", "suspend", "suspended")
    release.output_of("agent", "retire", "retired", "--yes")


def contracts(release, made):
    alpha, beta, gamma = made.alpha, made.beta, made.gamma
    made.active = alpha.agree(beta, message_schema={"type": "object"})
    made.sent = ok(alpha.send(made.active, AWKWARD, key="a send"))
    release.output_of("message", "redact", ok(beta.send(made.active))["id"], "--reason", "private")
    made.proposal = ok(alpha.try_propose(beta, gamma, key="a proposal"))
    ok(beta.act("accept", made.proposal["id"], key="an answer"))
    closed, used_up = alpha.agree(beta), alpha.agree(beta, max_turns=1)
    rejected, cancelled = alpha.propose(beta), alpha.propose(beta)
    expired = alpha.propose(beta, expires_in_hours=0.0002)
    ok(beta.act("close", closed, {"reason": "done"}))
    ok(beta.send(used_up))
    ok(beta.act("reject", rejected))
    ok(alpha.act("cancel", cancelled))
    eventually(lambda: alpha.contract(expired)["status"] == "expired")
    made.ended = [made.stopped, closed, used_up, rejected, cancelled, expired]
    made.approval = ok(alpha.post("/approvals", {"action": "Deploy"}))
    made.alerts.next()


def tasks(release, made):
    alpha, beta = made.alpha, made.beta
    made.token = ok(alpha.post("/agents/me/tokens", {}, key="a token"))
    made.named_token = ok(alpha.post("/agents/alpha/tokens", {}, key="another token"))
    caller = Caller(alpha, beta, token=made.token)
    made.requests = [
        {"message": message("opens a contract"), "configuration": AT_ONCE},
        {"message": message("goes on", contextId=alpha.agree(beta)), "configuration": AT_ONCE},
    ]
    made.held, made.answered = (caller.result("SendMessage", **r)["task"] for r in made.requests)
    reply(beta, made.answered)
    made.push = {"taskId": made.held["id"], "id": "p", "url": made.pushed.url, "token": "s3cret"}
    caller.result("CreateTaskPushNotificationConfig", **made.push)


def open_tasks(release, made):
    """Two tasks with three unanswered requests in all, and one turn too few left for them."""
    made.asker, made.worker = release.add_agent("asker"), release.add_agent("worker")
    caller, contract = Caller(made.asker, made.worker), made.asker.agree(made.worker, max_turns=7)
    made.corrected = caller.ask("first", contextId=contract)
    reply(made.worker, made.corrected, "Which?", "request")
    caller.ask("second", taskId=made.corrected["id"])
    caller.ask("third", taskId=made.corrected["id"])
    made.simple = caller.ask(contextId=contract)


def pending_delivery(release, made):
    made.hooked.behave = answer(500)
    hooked = made.hooked_agent = release.add_agent("hooked")
    made.webhook = ok(hooked.post("/agents/me/webhook", {"url": made.hooked.url}))
    made.gamma.propose(hooked)
    made.missed = made.hooked.next()
    eventually(lambda: release.sql("SELECT 1 FROM webhooks_attempt WHERE status_code = 500"))


def stolen_key(release, made):
    """What a thief sets up. The release records no maker for any of it."""
    made.stolen = stolen = release.add_agent("robbed")
    ok(stolen.patch("/agents/me", {"max_concurrent_contracts": 0}))
    made.thiefs_url = f"{made.pushed.url}/thief"
    ok(stolen.post("/agents/me/webhook", {"url": made.thiefs_url, "events": []}))
    caller = Caller(stolen, made.beta)
    caller.result(
        "CreateTaskPushNotificationConfig", taskId=caller.ask()["id"], url=made.thiefs_url
    )
    made.thiefs_key = stolen.with_key(ok(stolen.rotate()))
    made.later_key = stolen.with_key(release.json_of("key", "issue", "robbed"))


def client_state(release, made):
    """Two profiles, their cursors, a transcript with its head and keys, and the two ledgers."""
    machine = made.machine = Machine(released_python(), made.folder / "client")
    key = release.output_of("agent", "add", "dora", "--json")
    machine.run("login", "--url", release.url, stdin=key)
    machine.run("join", release.json_of("agent", "invite", "carl")["url"])
    machine.run("rotate-keys")
    carl = SimpleNamespace(name="carl")
    made.talk = made.alpha.propose(carl)
    machine.run("accept", made.talk)
    ok(made.alpha.send(made.talk, {"text": "before"}))
    assert machine.events()
    machine.run("transcript", made.talk, "-o", made.folder / "transcript.json")
    with machine.receiving() as post:
        post("delivered-before")
    made.fronted = Caller(made.alpha, SimpleNamespace(name="dora"), token=made.token).ask()
    machine.run("front", made.site.url, "--accept-anyone", "--once", "--profile=dora")
    shutil.copytree(machine.home, made.folder / "client that stays")


def guard_folder(release, made):
    """With a handler that runs no program, so that it needs no sandbox."""
    machine = made.guarded = Machine(released_python(), made.folder / "guarded")
    key = release.output_of("agent", "add", "guarded", "--json")
    machine.run("login", "--url", release.url, stdin=key)
    machine.run("guard", "init", ".")
    policy = machine.home / "agent/guard.toml"
    text = policy.read_text().replace("accept_from = []", 'accept_from = ["alpha"]')
    text = re.sub("(?m)^command = .*", 'model = { route = "model", name = "model-1" }', text)
    policy.write_text(text + ROUTE.format(url=made.site.url))
    machine.run("guard", "accept", "guard.toml", "--yes")
    entry = '{"type": "interest", "topic": "tides", "confidence": "high"}'
    machine.run("guard", "memory", "propose", entry)
    (machine.home / "reports").mkdir()
    machine.run(command=[machine.python, "-P", "-c", GRANT, machine.home / "reports"])
    agent = SimpleNamespace(name="guarded")
    with machine.start("guard", "serve"):
        made.guarded_talk, made.unanswered = made.alpha.propose(agent), made.beta.propose(agent)
        eventually(lambda: made.alpha.send(made.guarded_talk, {"text": "before"}).is_success)
        eventually(lambda: len(made.alpha.messages(made.guarded_talk)) == 2)
        eventually(lambda: "invitation of beta" in machine.run("guard", "requests", "--json"))
    made.guard_head = "{seq}:{hash}".format(**machine.json("guard", "verify", "log"))
    made.guard_said = guard_state(machine)


def guard_state(machine):
    commands = [["log"], ["memory", "list"], ["requests"], ["requests", "--grants"]]
    return [machine.json("guard", *words)["data"] for words in commands]


def records(release, made):
    assert not made.revoked.get("/me").is_success  # a refusal to count
    release.sql("SELECT a2a.roll_up(now())")  # the sweep leaves the last minute out
    release.output_of("signing-key", "rotate")
    made.audit_head = made.folder / "head.json"
    made.audit_head.write_text(release.output_of("audit", "head", "--json"))
    made.jwks = ok(http.get(f"{release.url}/.well-known/jwks.json"))
    made.answers = answers(made)
    made.filled |= filled_tables(release)


def answers(made):
    """What an agent reads, by path."""
    ids = [made.active, made.proposal["id"], *made.ended]
    paths = [f"/contracts/{id}{part}" for id in ids for part in ("", "/messages")]
    found = {path: ok(made.alpha.get(path)) for path in [*paths, "/agents/me", "/approvals"]}
    found["/events"] = ok(made.alpha.get("/events?after=0&limit=20"))["data"]
    return found


STEPS = [
    freeze,
    people,
    credentials,
    contracts,
    tasks,
    open_tasks,
    pending_delivery,
    stolen_key,
    client_state,
    guard_folder,
    records,
]
