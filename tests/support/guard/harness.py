"""A guard under test, in this process."""

import json
import sys
import textwrap
from contextlib import ExitStack
from functools import cache
from uuid import uuid4

import httpx
import pytest

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import NoSandbox
from a2a_comms.guard.policy.model import Profile
from a2a_comms.guard.runs.run import Run
from a2a_comms.guard.sandbox import modes
from a2a_comms.guard.serve.server import Server
from a2a_comms.guard.state.sessions import RUN
from tests.support.instance import eventually

PYTHON = [sys.executable, "-I", "-S"]
# What every script of a test starts with. `api` calls the broker; `attempt` says how a thing went.
PRELUDE = """
import json, os, sys, time
def http(base, method, target, body=None, **headers):
    import http.client
    host, slash, prefix = base.removeprefix("http://").partition("/")
    link = http.client.HTTPConnection(host)
    body = json.dumps(body) if isinstance(body, dict) else body
    link.request(method, slash + prefix + target, body, {k.replace("_", "-"): v for k, v in headers.items()})
    answer = link.getresponse()
    text = answer.read().decode()
    return {"status": answer.status, "headers": dict(answer.headers), **(json.loads(text) if text[:1] == "{" else {"text": text})}
def api(endpoint, **body):
    return http(os.environ["A2A_GUARD_URL"], "POST", "/v1/" + endpoint, body)
given = json.loads(sys.stdin.read() or "{}")
"""
# Does what each message says: its text is Python.
OBEDIENT = 'exec(given["message"]["content"]["text"])'

needs_sandbox = pytest.mark.usefixtures("sandbox")


@cache
def require_sandbox():
    """Skip the test where the kernel or its settings allow no sandbox, which takes root to mend."""
    try:
        modes.expected(Profile(sandbox=modes.Mode.BUBBLEWRAP))
    except NoSandbox as error:
        pytest.skip(error.message)


class Guard(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.file = folder, folder / "guard.toml"
        folder.mkdir()

    def write(self, policy, handler=None):
        """With `handler`, the policy's last table gets that Python as its command."""
        policy = textwrap.dedent(policy) or "version = 1"
        if handler:
            require_sandbox()
            (self.folder / "handler.py").write_text(PRELUDE + textwrap.dedent(handler))
            policy += f"\ncommand = {json.dumps([*PYTHON, 'handler.py'])}\n"
        self.file.write_text(policy)
        if hasattr(self, "broker"):
            with Broker.open(self.file, for_review=True) as before:
                for change in before.watchdog.check():
                    before.watchdog.accept(change)
        return self.open()

    def open(self):
        self.broker = self.enter_context(Broker.open(self.file))
        return self

    def serve(self, client=None):
        self._serving = self.enter_context(ExitStack())
        self._serving.enter_context(Server(self.broker, client))
        return self

    def stop(self):
        """Stop serving as Ctrl-C does, and open the folder anew."""
        self._serving.close()
        return self.open()

    def caller(self, profile="peer", kind=RUN, subject=""):
        session = self.broker.sessions.open(profile, kind, subject)
        return Caller(self.broker, session.id, str(uuid4()))

    def run(self, *command, profile="peer", stdin=b""):
        require_sandbox()
        return Run(self.caller(profile), command).execute(stdin)

    def python(self, script, profile="peer", flags=PYTHON, **given):
        """What a script in the sandbox leaves in `result`."""
        source = f"{PRELUDE}{textwrap.dedent(script)}\nprint(json.dumps(result))"
        ending = self.run(*flags, "-c", source, profile=profile, stdin=json.dumps(given).encode())
        assert (ending.code, ending.stopped) == (0, None), ending.stderr.decode()
        return json.loads(ending.stdout)

    def control(self, endpoint, **body):
        """A request on the control socket, as a hook makes it."""
        socket = str(self.broker.policy.places.control_socket)
        with httpx.Client(transport=httpx.HTTPTransport(uds=socket, verify=False)) as client:
            return client.post(f"http://guard/v1/{endpoint}", json=body, timeout=60).json()

    def logged(self, kind):
        return [entry["body"] for entry in self.broker.log.entries(kind=kind)]

    def await_logged(self, kind, count=1):
        return eventually(lambda: len(found := self.logged(kind)) >= count and found)

    def await_request(self, rule):
        requests = self.broker.requests
        return eventually(lambda: next((r for r in requests.open() if r.rule == rule), None))


class Conversation:
    """A peer's contract with a guarded agent."""

    def __init__(self, peer, agent, **terms):
        self.peer, self.agent = peer, agent
        self.id = peer.agree(agent, **terms)

    def send(self, text, **fields):
        response = self.peer.send(self.id, {"text": textwrap.dedent(text)}, **fields)
        assert response.is_success, response.text
        return response.json()["id"]

    def replies(self):
        return [m for m in self.peer.messages(self.id) if m["sender_id"] == self.agent.id]

    def reply_to(self, id):
        return eventually(lambda: next((m for m in self.replies() if m["reply_to"] == id), None))

    def ask(self, text):
        return self.reply_to(self.send(text))["content"]["text"]
