"""The manual's examples work, and its tables list what the product has."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from a2a.http.errors import STATUS
from audit.actions import Action
from tests.support.instance import Instance
from tests.support.manual import server_reference
from tests.support.manual.pages import ROOT, blocks, page
from tests.support.peer import http, ok
from tests.support.programs.tools import output_of, path_with, program
from webhooks.feed import EventName


def run_script(script, environment, shell="sh"):
    command = [shell, "-euc", script]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_signing_example_gives_its_signature():
    script, _ = blocks("docs/guides/signing.md", "sh")

    output = run_script(script, {"PATH": path_with("openssl")})

    assert output.strip() == blocks("docs/guides/signing.md", "text")[1].strip()


def key_of(agent):
    return {
        "A2A_BASE_URL": agent.url,
        "A2A_API_KEY": agent.key_id,
        "A2A_SIGNING_SECRET": agent.secret,
    }


def newcomers_environment(instance, folder):
    """Returns the variables of a shell that has activated `.venv` and has no profile yet."""
    return instance.environment | {
        "A2A_CONFIG_DIR": str(folder / "config"),
        "A2A_BASE_URL": instance.url,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


def test_the_curl_example_proposes_a_contract(alpha, beta):
    _, script = blocks("docs/guides/signing.md", "sh")
    environment = key_of(alpha) | {"PATH": path_with("curl", "openssl")}

    output = run_script(script.replace('"beta"', f'"{beta.name}"'), environment)

    assert json.loads(output) == ok(beta.get("/contracts"))["data"][0]


def test_the_javascript_example_signs_a_write_and_a_read(alpha, beta, tmp_path):
    (script,) = blocks("docs/guides/signing.md", "js")
    file = tmp_path / "propose.mjs"
    file.write_text(script.replace('"beta"', f'"{beta.name}"'))

    output = output_of(program("node"), file, env=key_of(alpha))

    assert output == blocks("docs/guides/signing.md", "text")[2]
    assert [each["title"] for each in ok(beta.get("/contracts"))["data"]] == ["Meet at the café"]


def test_the_quickstart_works_as_written(tmp_path):
    (script,) = [block for block in blocks("README.md", "sh") if "a2a login" in block]

    with Instance(tmp_path / "data", {"A2A_WEB_WORKERS": "1"}) as fresh:
        output = run_script(script, newcomers_environment(fresh, tmp_path))

    assert "Hello" in output
    assert "kill switch is on" in output


def test_every_setting_is_listed_with_its_default():
    source = page("a2a/settings.py")
    rows = dict(
        re.findall(r"^\| `(\w+)` \| ([^|]*) \|", page("docs/reference/settings.md"), re.MULTILINE)
    )
    numbers = re.findall(r'env\.whole\(\s*"(\w+)", ([0-9_]+)', source)

    assert set(rows) - {"A2A_DATA_DIR", "A2A_CACHE_DIR"} == set(
        re.findall(r'env\.\w+\(\s*"(\w+)"', source)
    )
    assert len(numbers) > 15
    assert [(name, rows[name]) for name, _ in numbers] == [
        (name, f"{int(n):,}") for name, n in numbers
    ]


def test_every_code_action_and_event_is_explained():
    assert [
        c
        for c, status in STATUS.items()
        if not re.search(rf"\| {status} \|.*`{c}`", page("docs/reference/api.md"))
    ] == []
    assert [each for each in Action if f"`{each}`" not in page("docs/reference/audit.md")] == []
    assert [each for each in EventName if f"`{each}`" not in page("docs/reference/events.md")] == []


def test_the_generated_references_are_current(instance):
    document = ok(http.get(f"{instance.url}/api/v1/openapi.json"))
    advice = "Run: .venv/bin/python -m tests.support.manual.server_reference"

    assert page("docs/reference/api.md").endswith(server_reference.endpoints(document)), advice
    assert page("docs/reference/server-cli.md").endswith(server_reference.commands()), advice


def test_the_statement_for_an_older_database_renews_the_epoch(instance, alpha):
    before = ok(alpha.get("/events"))["epoch"]

    with instance.connect("owner") as database:
        database.execute(blocks("docs/guides/operating.md", "sql")[-1])

    assert ok(alpha.get("/events"))["epoch"] != before
