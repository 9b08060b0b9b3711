import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from a2a_comms.guard.hosts import installation
from a2a_comms.guard.policy import system_prompt
from tests.support.guard.hook_broker import names, serving
from tests.support.guard.hook_events import (
    OPERATOR,
    decision_in,
    tool_event,
)
from tests.support.programs.tools import output_of, program

__all__ = ["names", "serving"]  # pytest finds these fixtures here


def test_the_settings_that_init_prints_work_and_load_nothing_heavy(guard, a2a, tmp_path):
    folder = tmp_path / ("a folder with a long name " * 5).strip()
    said = a2a("guard", "init", folder).err
    settings = a2a("guard", "hooks", "claude", "--policy", folder).json
    (entry,) = settings["hooks"]["PreToolUse"][0]["hooks"]
    guard.file = folder / "guard.toml"
    guard.write(guard.file.read_text()).serve()

    done = subprocess.run(
        [entry["command"], *entry["args"]],
        input=json.dumps(tool_event("Bash", command="git push")),
        env={"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )

    assert f"a2a guard hooks claude --policy '{guard.file}' | sudo tee " in said
    assert "managed-settings.d/a2a-guard.json" in said
    assert entry["onFailure"] == "block"
    assert decision_in(json.loads(done.stdout)) == "ask wall.external"
    assert not re.search(
        r"\| +(click|httpx|re2|sqlite3|pathlib|socket|typing)$", done.stderr, re.MULTILINE
    )


# Takes from Python what it lacks on Windows, and runs the hook.
AS_ON_WINDOWS = """
import _socket, os, signal, sys
del _socket.AF_UNIX, os.fchdir, os.O_NONBLOCK, signal.SIGALRM, signal.setitimer
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "termios"]))
from a2a_comms.guard.hook import main
main()
"""


def test_on_a_system_without_unix_sockets_the_hook_says_so_and_denies(guard):
    def answer(event):
        command = [sys.executable, "-c", AS_ON_WINDOWS, "claude"]
        return json.loads(output_of(*command, input=json.dumps(event)))

    refusal = answer(tool_event("Bash", command="ls"))

    assert decision_in(refusal) == "deny guard.absent"
    assert "WSL" in str(refusal)
    assert "WSL" in str(answer({"hook_event_name": "SessionStart"}))


def test_in_a_sandbox_the_hook_has_the_runs_profile_whatever_it_claims(guard):
    guard.write(f"[profiles.peer]{OPERATOR}")
    script = """
import json, os, subprocess, sys
(entry,) = json.load(open(sys.argv[1]))["hooks"]["PreToolUse"][0]["hooks"]
for event in json.load(sys.stdin):
    done = subprocess.run([entry["command"], *entry["args"]], input=json.dumps(event), capture_output=True, text=True)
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
