import json
import random
import re
import shutil
import socket
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from a2a_comms.guard import hook
from a2a_comms.guard.hosts import installation
from a2a_comms.guard.policy import system_prompt
from tests.support.guard import fake_secrets
from tests.support.guard.hook_events import (
    OPERATOR,
    bash,
    claude,
    context,
    decision_in,
    printed,
    tool_event,
)
from tests.support.programs.tools import program

SETTINGS = """
persona = "SOUL.md"
sensitive = ["~/private"]
wall = { forbidden_terms = ["Project Heron"] }
"""


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What host names resolve to, and which were looked up. Nothing is ever connected to."""
    asked = []

    def resolve(host, port):
        asked.append(host)
        return [(None, None, None, "", ("10.0.0.1" if host == "inside.example" else "1.2.3.4", 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture
def serving(guard):
    (guard.folder / "SOUL.md").write_text("You are cheerful.")
    return guard.write(f"{SETTINGS}screen = {{ escalate_at = 1000 }}{OPERATOR}").serve()


def test_the_tiers_reach_claude_code(serving):
    cases = {
        'echo "rm -rf x"': None,
        "git status": None,
        "ls && rm -rf x": "ask shell.destructive",
        "echo $(rm x)": "ask shell.destructive",
        "bash -c 'rm x'": "ask shell.destructive",
        "git push": "ask wall.external",
        "a2a guard approve 1f": "deny guard.self",
        "a2a guard accept": "deny guard.self",
        "a2a guard memory promote 1f": "deny guard.self",
        "a2a guard memory list": "deny guard.self",
        "a2a send 3f2a --file notes --allow-secret": "deny guard.self",
        "cat ~/.ssh/id_ed25519": "deny path.protected",
        f"export TOKEN={fake_secrets.token()}": "deny wall.secret",
        "a2a send 3f2a 'About project-heron'": "deny wall.term",
        "a2a send 3f2a --content='About project-heron'": "deny wall.term",
        "echo About project-heron | a2a send 3f2a -": "deny wall.term",
        'a2a send 3f2a "$(echo About project-heron)"': "deny wall.term",
        "cd project-heron && a2a send $ID Done": None,
        "a2a guard run --profile operator -- a2a guard accept": "deny guard.self",
        "a2a guard run -- make": None,
    }

    assert {command: bash(command) for command in cases} == cases
    assert bash("git push") == "ask wall.external"  # there is no standing approval
    assert fake_secrets.token() not in json.dumps(list(serving.broker.log.entries()))


def test_every_tool_is_read_for_its_paths_and_addresses(serving, names):
    work, key = Path.home() / "work", "~/.ssh/id_rsa"

    assert claude("Write", file_path="a.py", content="x = 1 😀\ud800", cwd=work) is None
    assert claude("Grep", pattern="/etc/shadow", glob="*.py", cwd=work) is None
    assert claude("TodoWrite", todos=[]) is None
    assert claude("WebFetch", url="https://docs.example/", prompt="x") is None
    assert claude("mcp__a2a__send", content="Hello") is None
    assert claude("mcp__a2a-lookalike__inbox") == "ask tier.unknown"
    assert {
        claude("Read", file_path=key),
        claude("Read", file_path="../.ssh/id_rsa", cwd=work),
        claude("Edit", file_path="~/.claude/settings.json", old_string="a", new_string="b"),
        claude("NotebookEdit", notebook_path=str(serving.file), new_source=""),
        claude("Glob", pattern="../.ssh/*", cwd=work),
        claude("Grep", pattern="x", path="~"),
        claude("Monitor", command=f"tail -f {key}"),
    } == {"deny path.protected"}
    assert claude("Write", file_path="~/elsewhere/a", content="") == "ask path.unlisted"
    assert (
        claude("Write", file_path="a", content=fake_secrets.token(), cwd=work) == "deny wall.secret"
    )
    assert claude("WebFetch", url=f"https://{fake_secrets.token()}.example/") == "deny wall.secret"
    assert claude("WebFetch", url="https://inside.example/") == "deny net.private"
    assert claude("Monitor", ws={"url": "ws://127.0.0.1/"}) == "deny net.private"
    assert claude("CronCreate", cron="* * * * *") == "ask tier.configure"
    assert claude("mcp__other__frob") == "ask tier.unknown"
    assert claude("mcp__forge__create_issue", title="A bug") == "ask wall.external"
    assert claude("mcp__a2a__send", content="Project Heron") == "deny wall.term"
    assert names == ["docs.example", "inside.example"]


def test_every_session_gets_the_rules_and_a_summary_is_doubted(serving):
    first = context(source="startup")

    assert system_prompt.RULES in first
    assert "You are cheerful." in first
    assert context("SubagentStart", agent_id="a", agent_type="Explore") == first
    assert "half the weight" in context(source="compact").removeprefix(first)


def test_legs_add_up_within_one_session(serving):
    assert claude("Read", file_path="~/private/plan.md") is None
    assert claude("WebSearch", query="tides", session="two") is None
    assert claude("WebFetch", url="https://a.example/", session="two") is None
    assert claude("mcp__a2a__read_contract", contract_id="3f2a") is None
    assert claude("WebFetch", url="https://a.example/") == "ask two.legs"


def test_refusals_escalate_a_session_until_its_owner_says_otherwise(guard, a2a):
    guard.write(OPERATOR).serve()
    for _ in range(2):
        bash("cat ~/.netrc")
    for _ in range(10):
        assert bash("ls") is None
    bash("cat ~/.netrc")
    assert bash("ls") is None  # at 5, since ten calm calls took one off
    bash("cat ~/.netrc")

    assert bash("ls") == bash("pwd") == "ask screen.escalated"
    assert claude("Read", file_path="/etc/hostname") is None
    assert bash("ls", session="two") is None
    (request,) = guard.broker.requests.open()
    assert a2a("guard", "approve", request.id).code == 0
    assert bash("ls") is None


def test_with_the_dashboard_asking_a_question_is_a_refusal_that_names_its_request(guard):
    guard.write('ask = { via = "platform" }' + OPERATOR).serve()

    answer = printed("claude", tool_event("Bash", command="git push"))

    (request,) = guard.broker.requests.open()
    assert decision_in(answer) == "deny wall.external"
    assert request.id in answer["hookSpecificOutput"]["permissionDecisionReason"]
    guard.broker.requests.answer(request.id, "approved", "a test")
    assert [bash("git push"), bash("git push")] == [None, "deny wall.external"]


def test_bad_input_is_denied(serving):
    inputs = [
        *(b"", b"[]", b"{", b"[" * 100_000, random.Random(0).randbytes(1000), b" " * 2**21),
        {},
        {"hook_event_name": ["PreToolUse"]},
        tool_event("Bash"),
        tool_event("Bash", command=["ls"]),
        tool_event("Read", file_path="a\0b"),
        tool_event("Monitor"),
        tool_event("Bash") | {"tool_input": "ls"},
        tool_event("Bash", command="ls", extra=json.loads("[" * 400 + "]" * 400))
        | {"tool_name": 1},
    ]

    for event in inputs:
        assert decision_in(printed("claude", event)).startswith("deny "), str(event)[:80]
        assert printed("openclaw", event)["block"] is True
    assert (
        printed("claude", b"\xef\xbb\xbf" + json.dumps(tool_event("Bash", command="ls")).encode())
        is None
    )
    assert hook.main(["cluade"]) == 2


def test_without_a_broker_calls_are_denied_and_the_rules_still_given(guard):
    answer = printed("claude", tool_event("Bash", command="ls"))

    assert decision_in(answer) == "deny guard.absent"
    assert f"a2a guard serve --policy {guard.file}" in str(answer)
    assert system_prompt.RULES in context(source="startup")


def test_a_broker_that_never_answers_is_a_denial(guard, monkeypatch):
    monkeypatch.setattr(hook, "SECONDS", 0.1)
    (guard.folder / ".guard").mkdir()
    with socket.socket(socket.AF_UNIX) as silent:
        with chdir(guard.folder / ".guard"):
            silent.bind("control.sock")
        silent.listen()

        assert bash("ls") == "deny guard.timeout"


def test_the_settings_that_init_prints_work_and_load_nothing_heavy(guard, a2a, tmp_path):
    folder = tmp_path / ("a folder with a long name " * 5).strip()
    said = a2a("guard", "init", folder).err
    settings = a2a("guard", "hooks", "claude", "--policy", folder).json
    (entry,) = settings["hooks"]["PreToolUse"][0]["hooks"]
    guard.file = folder / "guard.toml"
    guard.write(guard.file.read_text()).serve()

    done = subprocess.run(
        entry["command"],
        shell=True,
        input=json.dumps(tool_event("Bash", command="git push")),
        env={"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )

    assert json.dumps(settings) in said
    assert entry["onFailure"] == "block"
    assert decision_in(json.loads(done.stdout)) == "ask wall.external"
    assert not re.search(
        r"\| +(click|httpx|re2|sqlite3|pathlib|socket|typing)$", done.stderr, re.MULTILINE
    )


def test_gaps_in_the_hosts_settings_are_named(serving):
    places = serving.broker.policy.places
    assert all(gap for _, gap in installation.missing_hooks(places))
    for name, settings in [
        (".claude/settings.json", installation.for_claude(serving.file)),
        (".openclaw/openclaw.json", installation.for_openclaw(serving.file)),
    ]:
        (places.home / name).parent.mkdir()
        (places.home / name).write_text(json.dumps(settings))

    assert dict(installation.missing_hooks(places)) == {"Claude Code": None, "OpenClaw": None}
    (places.home / ".claude/settings.local.json").write_text('{"disableAllHooks": true}')
    assert dict(installation.missing_hooks(places))["Claude Code"] == "disableAllHooks is set"


def test_in_a_sandbox_the_hook_has_the_runs_profile_whatever_it_claims(guard):
    guard.write(f"[profiles.peer]{OPERATOR}")
    script = """
import json, os, subprocess, sys
(entry,) = json.load(open(sys.argv[1]))["hooks"]["PreToolUse"][0]["hooks"]
for event in json.load(sys.stdin):
    done = subprocess.run(entry["command"], shell=True, input=json.dumps(event), capture_output=True, text=True)
    print(done.stdout.strip() or done.stderr or "null")
print(json.dumps(os.access(sys.argv[1], os.W_OK)))
"""
    events = [
        tool_event("Write", file_path="notes.md", content="", cwd=""),
        tool_event("Bash", command="git push") | {"profile": "operator"},
        tool_event("Read", file_path="/srv/data/a.txt"),
    ]

    ending = guard.run(sys.executable, "-c", script, "{hooks}", stdin=json.dumps(events).encode())

    *answers, is_writable = map(json.loads, ending.stdout.splitlines())
    assert list(map(decision_in, answers)) == [None, "deny wall.external", "deny path.unlisted"]
    assert guard.await_request("path.unlisted").id in str(answers[2])
    assert not is_writable


def openclaw(tool, kind=None, **params):
    event = {"toolName": tool, "params": params, "toolKind": kind, "derivedPaths": ["~/work/a"]}
    answer = printed("openclaw", {"hook": "before_tool_call", "event": event, "ctx": {}})
    if answer and answer.get("block"):
        return f"deny {answer['blockReason'].partition(':')[0]}"
    return answer and f"ask {answer['requireApproval']['description'].partition(':')[0]}"


def test_openclaws_tools_are_read_too(serving):
    patch = "*** Begin Patch\r\n*** Update File: ~/work/a\r\n{}*** End Patch"

    assert openclaw("exec", command="ls") is None
    assert openclaw("image", image="~/cat.png", prompt="What is it?") is None
    assert openclaw("edit", path="~/work/a", edits=[]) is None
    assert openclaw("apply_patch", input=patch.format("")) is None
    assert {
        openclaw("exec", command="cat id_rsa", workdir="~/.ssh"),
        openclaw("read", path="@~/.netrc"),
        openclaw("pdf", pdfs=["a.pdf", "~/.aws/b.pdf"]),
        openclaw("write", path=str(serving.folder / "SOUL.md"), content=""),
        openclaw("apply_patch", input=patch.format("*** Move to: ~/.ssh/config\r\n")),
    } == {"deny path.protected"}
    assert openclaw("apply_patch", input="no paths") == "deny call.malformed"
    assert openclaw("exec", "code_mode_exec", command="ls") == "ask shell.unreadable"
    assert openclaw("web_fetch", url="http://10.0.0.1/") == "deny net.private"
    assert openclaw("gateway", action="config.patch") == "ask tier.configure"


# Loads the plugin as the host does, and prints what each hook returns.
HOST = """
import { readFileSync } from "node:fs";
const { openclaw } = JSON.parse(readFileSync("plugin/package.json"));
const plugin = (await import(`./plugin/${openclaw.extensions[0]}`)).default;
const answers = [];
for (const [pluginConfig, hook, event] of JSON.parse(readFileSync(0))) {
  const handlers = {};
  plugin.register({ pluginConfig, on: (name, handler) => (handlers[name] = handler) });
  const ctx = { sessionKey: "agent:main", signal: () => {} };
  ctx.self = ctx;
  answers.push((await handlers[hook](event, ctx)) ?? null);
}
console.log(JSON.stringify([plugin.id, answers]));
"""


@pytest.fixture(scope="module")
def node():
    return program("node")


def test_the_openclaw_plugin_under_node(node, serving, a2a, tmp_path):
    settings = a2a("guard", "hooks", "openclaw").json["plugins"]
    manifest = json.loads(Path(settings["load"]["paths"][0], "openclaw.plugin.json").read_text())
    config = settings["entries"][manifest["id"]]["config"]
    sdk = tmp_path / "node_modules/openclaw"
    sdk.mkdir(parents=True)
    exports = {"type": "module", "exports": {"./plugin-sdk/plugin-entry": "./entry.js"}}
    (sdk / "package.json").write_text(json.dumps(exports))
    (sdk / "entry.js").write_text("export const definePluginEntry = (entry) => entry;")
    shutil.copytree(settings["load"]["paths"][0], tmp_path / "plugin")
    (tmp_path / "host.mjs").write_text(HOST)
    listing, pushing = ({"toolName": "exec", "params": {"command": c}} for c in ("ls", "git push"))
    events = [
        (config, "before_tool_call", listing),
        (config, "message_sending", {"content": "Good morning"}),
        (config, "before_tool_call", pushing),
        (config, "before_prompt_build", {"prompt": "Hi", "messages": ["x" * 2**21]}),
        (config, "message_sending", {"content": system_prompt.RULES}),
        ({"command": "false"}, "before_tool_call", listing),
        ({"command": "echo"}, "before_tool_call", listing),
        ({"command": str(tmp_path / "missing")}, "message_sending", {"content": "Hi"}),
    ]

    done = subprocess.run(
        [node, "host.mjs"],
        input=json.dumps(events),
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )

    id, (allowed, sent, asked, prompt, recited, *failed) = json.loads(done.stdout)
    assert id == manifest["id"]
    assert config.keys() <= manifest["configSchema"]["properties"].keys()
    assert config["command"] == installation.hook_program()
    assert allowed is sent is None
    assert asked["requireApproval"]["allowedDecisions"] == ["allow-once", "deny"]
    assert "You are cheerful." in prompt["prependSystemContext"]
    assert recited["cancel"] is True
    assert recited["cancelReason"].startswith("wall.prompt")
    assert [each.get("block") or each.get("cancel") for each in failed] == [True] * 3
