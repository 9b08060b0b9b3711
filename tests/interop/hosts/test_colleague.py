"""The real Claude Code as a guarded handler, under the policy that `init` writes for it.

The guard's own sandbox gives it a fresh home, a stand-in key and a network of loopback alone.
"""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from a2a_comms import NewFile
from tests.interop.hosts import scripted_model
from tests.interop.hosts.installed import claude_program
from tests.interop.hosts.scripted_model import Script, text_of
from tests.support.client.fixtures import connect  # noqa: F401
from tests.support.instance import eventually
from tests.support.peer import ok

KEY = "made-up-key-that-only-the-broker-knows"
SOURCE = b"def greet():\n    return 'Helo'\n"
DIFF = b"""\
--- a/greet.py
+++ b/greet.py
@@ -1,2 +1,2 @@
 def greet():
-    return 'Helo'
+    return 'Hello'
"""


@pytest.fixture
def start(sandbox, guard, a2a, site, connect, monkeypatch, alpha, beta, gamma):  # noqa: F811
    """Runs the two commands, with the model at a stand-in, and gives alpha's client."""

    def run(answer):
        provider = site(answer)
        monkeypatch.setenv("PATH", str(claude_program().parent), prepend=os.pathsep)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        done = a2a("guard", "init", guard.folder, "--handler", "claude")
        assert done.code == 0, done.err
        guard.open()
        policy = guard.file.read_text()
        policy = policy.replace("accept_from = []", f'accept_from = ["{alpha.name}"]')
        policy = policy.replace("delegate_to = []", f'delegate_to = ["{gamma.name}"]')
        guard.write(policy).serve(connect(beta))
        return connect(alpha), provider

    return run


def test_it_patches_a_file_with_its_owner_and_a_delegate(
    start, guard, a2a, connect, browser, admin, beta, gamma  # noqa: F811
):  # fmt: skip
    def given(request):
        return json.loads(re.search(r'\{"version":1.*\}', text_of(request["messages"][0]))[0])

    def read_diff(request):
        return "Read", {"file_path": given(request)["message"]["files"][1]["path"]}

    def write_notes(request):
        notes = f"{given(request)['folders']['out']}/NOTES.md"
        return "Write", {"file_path": notes, "content": "Reviewed.\n"}

    apply = 'cp "$A2A_IN/greet.py" . && git apply "$A2A_IN/fix.diff" && cp greet.py "$A2A_OUT"'
    script = Script(
        read_diff,
        ("mcp__guard__progress", {"text": "Applying the diff", "fraction": 0.5}),
        ("Bash", {"command": apply}),
        ("mcp__guard__ask_owner", {"text": "Ask for a review?", "options": ["Yes", "No"]}),
        ("mcp__guard__delegate", {"agent": gamma.name, "content": "Review", "files": ["greet.py"]}),
        write_notes,
        ("Read", {"file_path": str(Path.home() / ".netrc")}),
        "The file is patched.",
    )
    caller, provider = start(script.answer)
    reviewer = connect(gamma)
    files = [NewFile(SOURCE, "greet.py"), NewFile(DIFF, "fix.diff")]

    with ThreadPoolExecutor() as threads:
        task = caller.open_task(beta.name, "Please apply this diff.", files=files)
        waiting = threads.submit(caller.wait_for_task, task.id, timeout=240)
        question = eventually(lambda: waiting.done() or guard.broker.requests.open(), 240)[0]
        assert (question.summary, question.options) == ("Ask for a review?", ("Yes", "No"))
        assert eventually(lambda: caller.task(task.id).progress).text == "Applying the diff"
        assert a2a("guard", "answer", question.id, "yes").code == 0

        (invitation,) = eventually(lambda: list(reviewer.contracts("proposed")))
        reviewer.accept(invitation.id)
        (review,) = eventually(lambda: list(reviewer.tasks()))
        patched = reviewer.read_file(review.contract_id, review.request.files[0])
        reviewer.send(review.contract_id, "Looks right.", reply_to=review.request.id)
        task = waiting.result()

    assert (task.state, task.answer.text) == ("completed", "The file is patched.")
    returned = {each.name: caller.read_file(task.contract_id, each) for each in task.answer.files}
    assert returned == {"NOTES.md": b"Reviewed.\n", "greet.py": SOURCE.replace(b"Helo", b"Hello")}
    assert (patched, review.job_id, review.depth) == (returned["greet.py"], task.job_id, 2)

    read, _, _, asked, delegated, _, refused = script.results
    assert "+    return 'Hello'" in read.text
    assert "path.protected" in refused.text
    assert json.loads(asked.text) == {"answer": "Yes"}
    assert json.loads(delegated.text)["content"] == {"text": "Looks right."}
    own_tools = {f"mcp__guard__{name}" for name in ("progress", "ask_owner", "wait", "delegate")}
    listed = {"Read", "Write", "Edit", "Glob", "Grep", "Bash", *own_tools}
    assert script.offered - {"DeferredToolPlaceholder"} == listed  # that one stands for no tool
    assert "is data" in text_of(script.requests[0])
    assert {each.headers["x-api-key"] for each in provider.seen} == {KEY}
    denied = [each["rule"] for each in guard.logged("verdict") if each["verdict"] == "deny"]
    assert denied == ["path.protected"]

    tokens = script.answers * (scripted_model.INPUT_TOKENS + scripted_model.OUTPUT_TOKENS)
    assert ok(beta.get(f"/tasks/{task.id}"))["usage"]["tokens"] == tokens
    browser.sign_in(admin.name)
    assert f"{tokens:,} tokens" in browser.get(f"/jobs/{task.job_id}").text


def test_a_wrong_key_is_named_as_that(start, guard, beta):
    refusal = {"type": "error", "error": {"type": "authentication_error", "message": "invalid key"}}
    headers = {"content-type": "application/json"}
    caller, _ = start(lambda seen: (401, headers, [json.dumps(refusal).encode()]))

    assert caller.ask(beta.name, "Good morning", timeout=120).state == "failed"
    assert "refused the key in env:ANTHROPIC_API_KEY" in guard.logged("reply.dropped")[0]["why"]
