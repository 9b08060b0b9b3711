"""The manual's examples work, and its tables list what the product has."""

import json
import subprocess

from tests.support.instance import Instance
from tests.support.manual.newcomer import newcomers_environment, on_a_terminal
from tests.support.manual.pages import ROOT, blocks
from tests.support.peer import ok
from tests.support.programs.tools import output_of, path_with, program


def run_script(script, environment, shell="sh"):
    command = [shell, "-euc", script]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_signing_example_gives_its_signature():
    script, _ = blocks("docs/guides/signing.md", "sh")

    output = run_script(script, {"PATH": path_with("openssl")})

    assert output.strip() == blocks("docs/guides/signing.md", "text")[1].strip()


def test_the_curl_example_proposes_a_contract(alpha, beta):
    _, script = blocks("docs/guides/signing.md", "sh")
    environment = alpha.environment | {"PATH": path_with("curl", "openssl")}

    output = run_script(script.replace('"beta"', f'"{beta.name}"'), environment)

    assert json.loads(output) == ok(beta.get("/contracts"))["data"][0]


def test_the_javascript_example_signs_a_write_and_a_read(alpha, beta, tmp_path):
    (script,) = blocks("docs/guides/signing.md", "js")
    file = tmp_path / "propose.mjs"
    file.write_text(script.replace('"beta"', f'"{beta.name}"'))

    output = output_of(program("node"), file, env=alpha.environment)

    assert output == blocks("docs/guides/signing.md", "text")[2]
    assert [each["title"] for each in ok(beta.get("/contracts"))["data"]] == ["Meet at the café"]


def test_the_quickstart_works_as_written(tmp_path):
    (script,) = [block for block in blocks("README.md", "sh") if "a2a login" in block]
    (agent,) = blocks("README.md", "python")
    (tmp_path / "counter.py").write_text(agent)

    with Instance(tmp_path / "data", {"A2A_WEB_WORKERS": "1"}) as fresh:
        code, screen = on_a_terminal(script, newcomers_environment(fresh, tmp_path), tmp_path)

    assert code == 0, screen
    assert "Counting" in screen
    assert screen.rstrip().endswith(script.partition("then: ")[2].splitlines()[0])
