"""The manual, held against the product."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.conf import settings

from a2a.http.errors import STATUS
from audit.actions import Action
from tests.support.instance import Instance
from tests.support.peer import http, ok
from tests.support.tools import path_with
from tests.system.docs import reference
from webhooks.feed import EventName

ROOT = settings.BASE_DIR
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page(name), re.MULTILINE | re.DOTALL)


def run_script(script, environment, shell="sh"):
    command = [shell, "-euc", script]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_signing_example_gives_its_signature():
    script, _ = blocks("docs/guides/signing.md", "sh")

    output = run_script(script, {"PATH": path_with("openssl")})

    assert output.strip() == blocks("docs/guides/signing.md", "text")[1].strip()


def test_the_curl_example_proposes_a_contract(instance, alpha, beta):
    _, script = blocks("docs/guides/signing.md", "sh")
    environment = {
        "PATH": path_with("curl", "openssl"),
        "A2A_BASE_URL": instance.url,
        "A2A_API_KEY": alpha.key_id,
        "A2A_SIGNING_SECRET": alpha.secret,
    }

    output = run_script(script.replace('"beta"', f'"{beta.name}"'), environment)

    assert json.loads(output) == ok(beta.get("/contracts"))["data"][0]


def test_the_quickstart_works_as_written(tmp_path):
    (script,) = [block for block in blocks("README.md", "sh") if "a2a login" in block]

    with Instance(tmp_path / "data", {"A2A_WEB_WORKERS": "1"}) as fresh:
        own = {"A2A_CONFIG_DIR": str(tmp_path / "config"), "A2A_BASE_URL": fresh.url}
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        output = run_script(script, fresh.environment | own | path)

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
    advice = "Run: .venv/bin/python -m tests.system.docs.reference"

    assert page("docs/reference/api.md").endswith(reference.endpoints(document)), advice
    assert page("docs/guides/operating.md").endswith(reference.commands()), advice


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_and_paths_lead_somewhere(file):
    text = file.read_text()
    links = [file.parent / target for target in re.findall(r"\]\((?!http|#)([^)#]+)", text)]
    paths = [ROOT / path for path in re.findall(r"`(\w+/[\w/]+\.(?:py|sql|md|txt))`", text)]

    assert [path for path in links + paths if not path.exists()] == []


def test_the_statement_for_an_older_database_renews_the_epoch(instance, alpha):
    before = ok(alpha.get("/events"))["epoch"]

    with instance.connect("owner") as database:
        database.execute(blocks("docs/guides/operating.md", "sql")[-1])

    assert ok(alpha.get("/events"))["epoch"] != before
