"""A run: one command in one sandbox, whose only connections lead to the broker."""

import json
import logging
import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.broker.socket_server import SocketServer
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.hosts import installation
from a2a_comms.guard.policy import system_prompt
from a2a_comms.guard.policy.model import HANDLER, Route
from a2a_comms.guard.policy.places import Grant, inside
from a2a_comms.guard.runs import endpoints
from a2a_comms.guard.sandbox import limits, modes, plans
from a2a_comms.guard.sandbox.modes import Mode
from a2a_comms.guard.sandbox.sandbox import Sandbox
from a2a_comms.guard.sandbox.supervisor import RunResult, supervise
from a2a_comms.guard.state import playgrounds
from a2a_comms.protocol.errors import A2AError

log = logging.getLogger("a2a_comms")

GRANTED = "it was granted a path, and starts again"
INTERRUPTED = "the broker is stopping"
_KEPT_OUTPUT = 8000
_LONGEST_WAIT_MS = 2**31 - 1
_INTERPRETERS = r"(python|pypy|node|deno|bun|ruby|perl|php|lua|sh|bash|dash|zsh)[\d.]*"
_WARNINGS = {
    Mode.OFF: 'The profile has sandbox = "off": the command can do all that you can.',
    Mode.LANDLOCK: "Using Landlock alone, so the command has no network, routes or broker API. "
    "`a2a guard doctor` says why.",
}


class Run:
    def __init__(self, caller: Caller, command: Sequence[str], files: Sequence[Path] = ()) -> None:
        self._caller, self._broker = caller, caller.broker
        self._command, self._files = command, files
        self._grants: set[Grant] = set()

    @classmethod
    def for_handler(cls, caller: Caller) -> "Run":
        """Make the handler's run, resolving its program and files against the policy's folder."""
        folder, profile = caller.broker.policy.places.folder, caller.profile
        words = list(profile.command)
        scripts: list[Path] = []
        wants_script = bool(re.fullmatch(_INTERPRETERS, Path(words[0]).name))
        for index, word in enumerate(words):
            file = Path(os.path.normpath(folder / os.path.expanduser(word)))  # noqa: PTH111
            if not os.path.isfile(file):  # noqa: PTH113 (a word may be too long for a name)
                continue
            if index and wants_script and not scripts:
                scripts.append(file)
            is_listed = index and inside(file, [*scripts, *profile.read, *profile.write])
            if is_listed or (not index and "/" in word):
                words[index] = str(file)
        return cls(caller, words, scripts)

    def plan(self) -> plans.Plan:
        broker, session, profile = self._broker, self._caller.session, self._caller.profile
        self._grants = set(broker.grants.of(session.profile, session.id))
        home = playgrounds.prepare(broker.sessions.home(session)) if profile.keep_home else None
        return plans.plan(
            broker.policy.places,
            profile,
            self._command,
            playgrounds.prepare(broker.sessions.playground(session)),
            grants=self._grants,
            files=self._files,
            kept_home=home,
        )._replace(folders=self._caller.folders)

    def execute(
        self,
        stdin: bytes | Callable[[], bytes] | None = None,
        stop_reason: Callable[[], str | None] = lambda: None,
    ) -> RunResult:
        """Run the command. Its output is captured if `stdin` is given, and else passed through.

        A function as `stdin` is called once the sandbox stands, and so can name paths inside it.
        """
        caller, broker = self._caller, self._broker
        if reason := broker.watchdog.stop_reason():
            raise GuardError(reason)
        plan = self.plan()
        self._require_disk_space(plan)
        if self._grants:
            broker.sessions.add_legs(caller.session_id, "B")
        caller.start_run()
        with ExitStack() as cleanup:
            broker.busy.add(caller.session_id)
            cleanup.callback(broker.busy.discard, caller.session_id)
            scratch = cleanup.enter_context(
                playgrounds.scratch(broker.policy.places.state / "runs")
            )
            cleanup.callback(caller.end_run)
            sandbox = Sandbox(plan, scratch, 2 + len(plan.profile.routes), cleanup)
            caller.reach, caller.home = sandbox.reach(), sandbox.home
            if sandbox.mode in _WARNINGS and plan.profile.sandbox != Mode.LANDLOCK:
                log.warning("%s", _WARNINGS[sandbox.mode])
            environment = self._environment(sandbox) | self._serve_ports(sandbox, cleanup)
            command = [_with_settings(sandbox, environment, word) for word in plan.command]
            caller.record(
                "run.started", {"program": command[0], "mode": sandbox.mode}, redact=False
            )
            result = supervise(
                sandbox,
                command,
                environment | dict(plan.profile.env),
                stdin() if callable(stdin) else stdin,
                lambda: stop_reason() or self._stop_reason(),
                caller.waits.seconds,
            )
        result = result._replace(stopped=result.stopped or self._stop_reason(result))
        body = {"code": result.code, "stopped": result.stopped}
        # Some programs, such as Claude Code, print their errors on stdout.
        stdout = result.stdout if result.code or result.stopped else b""
        for name, printed in {"stdout": stdout, "stderr": result.stderr}.items():
            if printed:
                body[name] = last_words(broker, printed, _KEPT_OUTPUT)
        caller.record("run.ended", body, redact=False)
        return result

    def _require_disk_space(self, plan: plans.Plan) -> None:
        most = plan.profile.resources.playground_mb
        if limits.is_larger(plan.persistent, most):
            raise GuardError(
                f"{plan.playground} holds more than {most} MB, or a folder that is locked or "
                "nested too deeply. Clear it out."
            )
        if reason := low_disk_reason(self._broker):
            raise GuardError(reason)

    def _stop_reason(self, result: RunResult | None = None) -> str | None:
        """Return why the run must stop or, given its result, why its output must not be used."""
        caller = self._caller
        if self._broker.stopping.is_set() and not result:
            return INTERRUPTED
        if caller.stop_reason or not (self._grants or caller.asked):
            return caller.stop_reason
        try:
            now = set(self._broker.grants.of(caller.session.profile, caller.session_id))
        except A2AError:
            return "its grants can no longer be read"
        if self._grants - now:
            return "a path that it held was revoked"
        return GRANTED if caller.asked and now - self._grants else None

    def _environment(self, sandbox: Sandbox) -> dict[str, str]:
        rules = system_prompt.rules(self._broker.policy, self._caller.session.marker)
        # Outside a sandbox, the handler can use the owner's key. What it opens then has a parent.
        task_id = self._caller.task_id if sandbox.mode == Mode.OFF else None
        variables = {"A2A_PARENT_TASK": task_id} if task_id else {}
        if folders := self._caller.folders:
            variables["A2A_IN"] = str(folders.as_shown(folders.incoming))
            variables["A2A_OUT"] = str(folders.as_shown(folders.outgoing))
        return variables | {
            "PATH": sandbox.plan.search_path,
            "LANG": "C.UTF-8",
            "HOME": str(sandbox.home),
            "TMPDIR": str(sandbox.tmp),
            "A2A_CORRELATION_ID": self._caller.correlation_id,
            "A2A_RULES_FILE": sandbox.give("rules.md", rules),
        }

    def _serve_ports(self, sandbox: Sandbox, cleanup: ExitStack) -> dict[str, str]:
        """Serve the run's ports, and return the variables that name them."""
        if not sandbox.listeners:
            return {}
        # Without a sandbox the ports are on the machine's loopback, where anyone could find them.
        password = f"/{os.urandom(16).hex()}" if sandbox.mode == Mode.OFF else ""
        api, proxy, *ports = sandbox.listeners
        url = {
            each: f"http://127.0.0.1:{each.getsockname()[1]}{password}"
            for each in sandbox.listeners
        }
        handlers = {api: partial(endpoints.serve_api, self._caller)}
        variables = {"A2A_GUARD_URL": url[api]}
        if sandbox.mode != Mode.OFF:
            handlers[proxy] = partial(endpoints.serve_proxy, self._caller)
            proxying = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], url[proxy])
            proxying["NO_PROXY"] = "127.0.0.1,localhost"
            variables |= proxying | {name.lower(): value for name, value in proxying.items()}
        for name, port in zip(sandbox.plan.profile.routes, ports, strict=True):
            route = self._broker.policy.routes[name]
            handlers[port] = partial(endpoints.serve_route, self._caller, name, route)
            variables |= _variables_of(route, url[port])
        cleanup.enter_context(SocketServer(handlers, password))
        return variables


def last_words(broker: Broker, printed: bytes, most: int) -> str:
    """Return the end of a run's output, without secrets."""
    # Redact more than is kept, so that a secret across the cut is still recognised.
    tail: str = broker.wall.redact(printed[-3 * _KEPT_OUTPUT :].decode(errors="replace"))
    return tail[-most:]


def _with_settings(sandbox: Sandbox, environment: dict[str, str], word: str) -> str:
    """Replace `{hooks}` and `{mcp}` with the paths of read-only files that configure a host."""
    url = environment.get("A2A_GUARD_URL")
    if "{hooks}" in word:
        hooks = installation.claude_hooks(url)
        word = word.replace("{hooks}", sandbox.give("hooks.json", json.dumps(hooks)))
    if "{mcp}" in word:
        # The host is to load the tools before it starts, and not to give up on a long wait.
        server = {"type": "http", "url": f"{url}/mcp", "alwaysLoad": True}
        servers = {"guard": server | {"timeout": _LONGEST_WAIT_MS}} if url else {}
        word = word.replace("{mcp}", sandbox.give("mcp.json", json.dumps({"mcpServers": servers})))
    return word


def _variables_of(route: Route, url: str) -> dict[str, str]:
    stand_in = {route.key_env: f"stand-in-{os.urandom(16).hex()}"} if route.key_env else {}
    return {str(route.url_env): url + route.base_path, **stand_in}


def low_disk_reason(broker: Broker) -> str | None:
    folder = broker.policy.places.playgrounds
    if not limits.is_disk_low(folder):
        return None
    return f"The disk has less than {limits.RESERVE_MB} MB free. Make room, perhaps in {folder}."


def check_handler(broker: Broker, name: str = HANDLER) -> None:
    """Raise unless the handler can start, so that this shows before a peer's first message."""
    for secret in broker.policy.secrets:
        secret.reveal()
    profile = broker.profile(name)
    if not profile.command:
        return
    modes.expected(profile)
    caller = Caller.for_command(broker, name)
    if not os.access(Run.for_handler(caller).plan().command[0], os.X_OK):
        raise GuardError(
            f"The handler's program, {profile.command[0]}, is not found or not executable. "
            f"Check profiles.{name}.command."
        )
