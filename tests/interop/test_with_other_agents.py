"""The frameworks with the platform's own clients, and with agents that they cannot call directly."""

import sys

import pytest

from tests.interop.frameworks import FRAMEWORKS, PICTURE, PROGRAMS, SAMPLES
from tests.interop.programs.script import CHUNKS, GREETING
from tests.support.client.commands import Background
from tests.support.peer import ok

SERVERS = [*FRAMEWORKS, "strands/whole", "agent-framework/whole"]
CALLERS = [*FRAMEWORKS, "agent-framework/streaming", "javascript/streaming", "javascript/rest"]


@pytest.fixture(scope="module")
def responder(new_agent, asker, tmp_path_factory):
    """The A2A address of an agent that answers with programs/responder.py."""
    agent, folder = new_agent("responder"), tmp_path_factory.mktemp("responder")
    command = [sys.executable, PROGRAMS / "responder.py", asker.name]
    with Background(folder, command, agent.environment | {"A2A_CONFIG_DIR": str(folder)}):
        yield f"{agent.url}/a2a/{agent.name}/"


@pytest.fixture
def ask(a2a, asker, server, monkeypatch):
    for name, value in asker.environment.items():
        monkeypatch.setenv(name, value)
    return lambda callee, *words: a2a("ask", server(callee).agent, *words, "--timeout", 300)


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_the_manuals_caller_prints_the_answer(frameworks, server, token, name):
    framework = frameworks[name]
    framework.save("recipe", framework.calling_recipe)

    with framework.running("recipe", AGENT_URL=server(name).address, A2A_TOKEN=token) as process:
        printed, _ = process.communicate(timeout=120)

    assert process.returncode == 0, framework.log("recipe")
    assert "".join(GREETING) in printed


def test_an_adk_session_goes_on_past_its_contracts_turns(converse, server, asker):
    say = converse("google-adk", server("google-adk").address).say
    for number in range(26):
        assert say(str(number))["text"] == "".join(GREETING)

    assert say("recall")["text"] == f"You said: {'; '.join(map(str, range(26)))}; recall"
    assert ok(asker.get("/contracts"))["data"][0]["continues"]


@pytest.mark.parametrize("caller", [*CALLERS, "agent-framework/polling"])
def test_a_framework_sends_files_to_a_responder_and_gets_them_back(converse, responder, caller):
    seen = converse(caller, responder).say("Hello", *(each.part for each in SAMPLES))

    assert seen["text"] == "HELLO"
    if caller != "strands":  # Its client drops an answer's files.
        assert seen["files"] == [each.part["raw"] for each in SAMPLES]


@pytest.mark.parametrize("caller", [each for each in CALLERS if each != "strands"])
def test_a_framework_answers_a_responders_question(converse, responder, caller):
    say = converse(caller, responder).say

    assert "Which one?" in str(say("ask"))
    assert say("that one")["text"] == "THAT ONE, SINCE I ASKED"


@pytest.mark.parametrize(
    ("caller", "callee"),
    [("strands", each) for each in SERVERS if not each.startswith("strands")]
    + [("agent-framework", "strands")]
    + [(each, "agent-framework/whole") for each in ("google-adk", "javascript")],
)
def test_a_pair_that_fails_directly_works_through_the_platform(converse, server, caller, callee):
    """They speak different versions of A2A, or the caller misses an answer in the history."""
    assert converse(caller, server(callee).address).say("Hello")["text"] == "".join(GREETING)


@pytest.mark.parametrize("callee", SERVERS)
def test_a2a_ask_prints_a_short_answer_as_text(ask, callee):
    code, out, err = ask(callee, "Hello")

    assert (code, out.strip()) == (0, "".join(GREETING)), err


@pytest.mark.parametrize("callee", ["strands", "agent-framework"])
def test_a2a_ask_prints_3400_chunks_as_one_text(ask, callee):
    code, out, err = ask(callee, "count")

    assert code == 0, err
    assert out == "".join(CHUNKS) + "\n"


@pytest.mark.parametrize("callee", [each for each in SERVERS if not each.startswith("strands")])
def test_a2a_ask_saves_an_answers_picture(ask, callee, tmp_path):
    code, out, err = ask(callee, "draw", "--out", tmp_path / "out")

    assert (code, out) == (0, "Here it is.\n"), err
    assert [each.read_bytes() for each in (tmp_path / "out").iterdir()] == [PICTURE.data]


@pytest.mark.parametrize("callee", ["google-adk", "strands", "javascript"])
def test_a2a_ask_attaches_files_that_the_model_reads(ask, callee, tmp_path):
    options = []
    for each in SAMPLES:
        (tmp_path / each.name).write_bytes(each.data)
        options += ["--attach", tmp_path / each.name]

    code, out, err = ask(callee, "inspect", *options)

    assert (code, out.split()) == (0, [each.sha256 for each in SAMPLES]), err


def test_a_caller_learns_that_its_file_is_too_large_for_the_server(converse, server):
    seen = converse("javascript", server("javascript/small").address).say("Hi", SAMPLES[0].part)

    assert seen["state"] == "TASK_STATE_FAILED"
    assert "too large" in seen["status"][0]["text"]


@pytest.mark.parametrize("callee", FRAMEWORKS)
def test_front_fills_the_profile_from_the_servers_card(server, asker, callee):
    profile = ok(asker.get(f"/agents/{server(callee).agent}"))

    assert profile["description"] == "Keeps the files in order"
    if callee in ("google-adk", "strands"):
        assert any("delete_file" in each for each in profile["capabilities"])
