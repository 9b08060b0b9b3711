"""A framework's client sees the same through the bridge and `a2a front` as when it calls directly."""

import json
import re

import pytest

from tests.interop.frameworks import PICTURE, SAMPLES
from tests.interop.programs.script import CHUNKS, GREETING, REPORT

ADK = ["google-adk", "google-adk/extension"]
AGENT_FRAMEWORK = ["agent-framework", "agent-framework/streaming"]
JAVASCRIPT = ["javascript", "javascript/streaming"]
# Each server has its own framework's client, and the JavaScript one, which shows every field.
CALLERS = {
    "google-adk": [*ADK, *JAVASCRIPT, *AGENT_FRAMEWORK],
    "strands": ["strands", *JAVASCRIPT, "google-adk"],
    "strands/whole": ["strands", *JAVASCRIPT, "google-adk"],
    "agent-framework": [*AGENT_FRAMEWORK, *JAVASCRIPT, "google-adk"],
    "agent-framework/whole": AGENT_FRAMEWORK,  # Its answer is in the history, where few look.
    "javascript": [*JAVASCRIPT, *AGENT_FRAMEWORK, "google-adk"],
}
RANDOM_IDS = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}|error_id: \w+")


def pairs(*servers):
    """Runs a test for these frameworks' servers, or for all, with each of their callers."""
    chosen = [name for name in CALLERS if not servers or name.partition("/")[0] in servers]
    cases = [(caller, name) for name in chosen for caller in CALLERS[name]]
    return pytest.mark.parametrize(("caller", "callee"), cases)


@pytest.fixture
def both_ways(converse, server, caller, callee):
    """Plays a scene directly and through the platform, and gives what the caller saw in both."""

    def play(scene):
        direct, bridged = (
            json.loads(RANDOM_IDS.sub("ID", json.dumps(scene(converse(caller, url).say))))
            for url in (server(callee).url, server(callee).address)
        )
        assert bridged == direct
        return bridged

    return play


@pairs()
def test_a_short_answer_and_a_follow_up(both_ways, caller, callee):
    first, second = both_ways(lambda say: [say("Hello"), say("recall")])

    # Strands' client names no context, and Agent Framework's server keeps no history for one.
    forgets = caller == "strands" or callee.startswith("agent-framework")
    assert first["text"].strip() == "".join(GREETING)
    assert second["text"].strip() == f"You said: {'' if forgets else 'Hello; '}recall"


@pairs()
def test_an_answer_that_is_too_long_for_a_message(both_ways):
    assert both_ways(lambda say: say("report"))["text"].strip() == REPORT.strip()


@pytest.mark.parametrize(
    ("caller", "callee"), [("strands", "strands"), ("strands", "strands/whole")]
)
def test_an_answer_in_3400_chunks(both_ways):
    assert both_ways(lambda say: say("count"))["text"].removesuffix("\n") == "".join(CHUNKS)


@pairs("google-adk", "strands", "javascript")  # Agent Framework's server reads only text.
def test_files_reach_the_model(both_ways):
    seen = both_ways(lambda say: say("inspect", *(each.part for each in SAMPLES)))

    assert seen["text"].split() == [each.sha256 for each in SAMPLES]


@pairs("google-adk", "agent-framework", "javascript")  # Strands' server answers only with text.
def test_a_picture_reaches_the_caller(both_ways):
    seen = both_ways(lambda say: say("draw"))

    assert (seen["text"], seen["files"]) == ("Here it is.", [PICTURE.part["raw"]])


@pytest.mark.parametrize(("caller", "callee"), [(each, "google-adk") for each in ADK])
def test_a_picture_from_an_earlier_step_reaches_the_caller(both_ways):
    seen = both_ways(lambda say: say("sketch"))

    assert (seen["text"], seen["all files"]) == ("It is approved.", [PICTURE.part["raw"]])


@pairs()
def test_a_failure_and_the_call_after_it(both_ways, caller):
    def scene(say):
        failure = say("fail")
        if caller in AGENT_FRAMEWORK:
            # It shows the end of the history, which in a direct call is often its own request.
            del failure["text"]
        return failure, say("Hello")

    failure, after = both_ways(scene)

    assert failure.get("failures") or "failed" in failure["state"].lower()
    assert after["text"].strip() == "".join(GREETING)


@pytest.mark.parametrize(("caller", "callee"), [("google-adk/sub-agent", "google-adk")])
def test_an_adk_agent_hands_its_conversation_over(both_ways):
    assert both_ways(lambda say: say("repeat"))["text"].startswith("repeat | For context:")


@pairs("google-adk")
def test_a_thought_stays_apart_from_the_answer(both_ways):
    assert both_ways(lambda say: say("think"))["text"].endswith("Yes.")


@pairs("javascript")
def test_a_question_and_its_answer(both_ways):
    question, answer = both_ways(lambda say: [say("ask"), say("recall")])

    assert "Which one?" in json.dumps(question)
    assert answer["text"] == "You said: ask; recall"


@pytest.mark.parametrize(("caller", "callee"), [("google-adk", "javascript")])
def test_adk_answers_a_question_as_it_would_a_tool_call(both_ways):
    def scene(say):
        (call,) = say("ask")["calls"]
        response = {"id": call["id"], "name": call["name"], "response": {"result": "recall"}}
        return say({"functionResponse": response})

    assert both_ways(scene)["text"] == "You said: ask; recall"


@pairs("javascript")
def test_an_answer_that_is_a_message_and_no_task(converse, server, caller, callee):
    assert converse(caller, server(callee).address).say("chat")["text"] == "Hi."


@pytest.mark.parametrize(("caller", "callee"), [(each, "javascript") for each in JAVASCRIPT])
@pytest.mark.parametrize(
    "part",
    [
        {"data": []},
        {"data": {"match": None}},
        {"data": {"text": "x"}},
        {"text": "# Title", "mediaType": "text/markdown", "filename": "a.md", "metadata": {"n": 1}},
        {"url": "urn:example:report", "mediaType": "application/pdf"},
    ],
    ids=json.dumps,
)
def test_a_lone_part_keeps_its_kind_and_its_fields(both_ways, part):
    assert both_ways(lambda say: say("echo", part))["artifacts"][0]["parts"] == [part]


@pytest.fixture
def deleting(both_ways, server, callee):
    """Asks the agent to delete a file, and answers its question. Tells whether the file is gone."""
    file = server(callee).folder / "old.txt"

    def play(answer_to):
        def scene(say):
            file.touch()
            question = say(f"delete {file.name}")
            assert file.exists()
            return {
                "question": question,
                "end": say(answer_to(question)),
                "gone": not file.exists(),
            }

        return both_ways(scene)

    return play


@pytest.mark.parametrize(("caller", "callee"), [(each, "google-adk") for each in ADK])
@pytest.mark.parametrize("confirmed", [True, False])
def test_an_adk_tool_runs_only_once_it_is_confirmed(deleting, confirmed):
    def answer_to(question):
        (call,) = question["calls"]
        response = {"id": call["id"], "name": call["name"], "response": {"confirmed": confirmed}}
        return {"functionResponse": response}

    seen = deleting(answer_to)

    assert seen["gone"] is confirmed
    assert (seen["end"]["text"] == "The file is gone.") is confirmed


@pytest.mark.parametrize(("caller", "callee"), [(each, "strands") for each in JAVASCRIPT])
def test_a_strands_tool_goes_on_after_its_interrupt(deleting):
    def answer_to(question):
        (interrupt,) = question["status"][1]["data"]["interrupts"]
        response = {"interruptId": interrupt["interruptId"], "response": True}
        return {"data": {"interruptResponse": response}}

    seen = deleting(answer_to)

    assert (seen["gone"], seen["end"]["text"]) == (True, "The file is gone.")
