"""The parts of `a2a front` that need no server."""

from types import SimpleNamespace

import pytest

from a2a_comms.front import store, thinning, translation, versions
from a2a_comms.front.local_task import LocalTask
from a2a_comms.protocol import long_text, server_events
from a2a_comms.protocol.a2a.objects import read_part

ROOM = thinning.Room(bytes=51_200, files=20)


def test_the_newest_version_over_json_rpc_is_chosen():
    def offer(binding, version):
        return {
            "url": f"/{binding}{version}",
            "protocolBinding": binding,
            "protocolVersion": version,
        }

    def chosen(**card):
        found = versions.choose(card)
        return found and (found[0].version, found[1]["url"])

    both = [offer("GRPC", "1.0"), offer("JSONRPC", "0.3"), offer("JSONRPC", "1.0.1")]
    assert chosen(supportedInterfaces=both, url="/old") == ("1.0", "/JSONRPC1.0.1")
    assert chosen(supportedInterfaces=both[:1]) is None
    extra = [{"url": "/rpc", "transport": "JSONRPC"}]
    assert chosen(url="/g", preferredTransport="GRPC", additionalInterfaces=extra) == (
        "0.3",
        "/rpc",
    )


def test_events_are_read_wherever_the_stream_is_cut():
    stream = ': ping\r\n\r\nevent: a\r\ndata: {"a":\r\ndata:"\u2028"}\r\n\r\ndata: 2\n\ndata: cut'.encode()

    for size in (1, 2, 7, len(stream)):
        pieces = [stream[at : at + size] for at in range(0, len(stream), size)]
        assert list(server_events.data_of_events(pieces)) == ['{"a":\n"\u2028"}'.encode(), b"2"]


def test_a_busy_caller_pushes_out_only_its_own_ended_contexts(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_ENDED_CONTEXTS", 3)
    kept = store.Store(tmp_path / "front.json")

    with kept.changing():
        kept.note_context("open", store.Context("c", "open", "busy"))
        kept.note_context("quiet", store.Context("c", "quiet", "quiet", has_ended=True))
        for id in "abca":
            kept.note_context(id, store.Context("c", id, "busy", has_ended=True))
        kept.trim_contexts()

    assert list(store.Store(tmp_path / "front.json").contexts) == ["open", "quiet", "c", "a"]


def stored(state="TASK_STATE_COMPLETED", **fields):
    task = LocalTask(None, read_part)
    task.update({"id": "t", "status": {"state": state}, **fields})
    return task


def answer_for(task):
    work = SimpleNamespace(contract=SimpleNamespace(message_schema=None, max_file_bytes=1))
    return translation.to_answer(work, task.state, task.turn(), {}, ROOM, is_one_text=False)


def by_agent(*parts):
    return [{"role": "ROLE_AGENT", "parts": [each]} for each in parts]


def texts(holder):
    return [part["text"] for part in holder["parts"]]


@pytest.mark.parametrize(
    ("parts", "is_one_text"),
    [
        (["Hel", "lo wo", "rld", " again", ""], True),
        (["字"] * 101, True),
        (["First.", "Second.", "Third."], False),
        (["Title: ", "two"], False),
        (["A long text. " * 1000] * 3, False),
    ],
)
def test_a_stored_tasks_texts_stay_apart_even_if_they_seem_to_be_chunks(parts, is_one_text):
    task = stored(artifacts=[{"parts": [{"text": each} for each in parts]}])

    assert (texts(task.turn().artifacts[0]), task.is_one_text) == (parts, is_one_text)


@pytest.mark.parametrize("parts", [["four"] * 3400, ["A long chunk. " * 100] * 40])
def test_stored_chunks_that_would_not_fit_in_a_message_are_joined(parts):
    task = stored(artifacts=[{"parts": [{"text": each} for each in parts]}])

    assert texts(task.turn().artifacts[0]) == ["".join(parts)]


def test_chunks_are_joined_across_half_a_character_and_empty_metadata():
    task = stored()

    for part in ({"text": "a\ud83d"}, {"text": "\ude00b", "metadata": {}}):
        task.update({"taskId": "t", "append": True, "artifact": {"parts": [part]}})

    assert texts(task.turn().artifacts[0]) == ["a\N{GRINNING FACE}b"]


def test_an_answer_with_half_a_character_fails_with_that_reason():
    answer = answer_for(stored(artifacts=[{"parts": [{"text": "a\ud83d"}]}]))

    assert (answer.state, "not valid Unicode" in answer.reason) == ("failed", True)


def test_only_what_the_agent_said_since_the_callers_last_word_is_taken_from_the_history():
    def said(role, text):
        return {"messageId": text, "role": f"ROLE_{role}", "parts": [{"text": text}]}

    earlier = [said("AGENT", "old"), said("USER", "go"), said("AGENT", "question")]
    history = [*earlier, said("AGENT", "step"), said("AGENT", "answer")]

    turn = stored(history=history).turn(earlier_ids=["question"])
    assert (list(map(texts, turn.history)), texts(turn.message)) == ([["step"]], ["answer"])
    assert stored(history=earlier).turn(earlier_ids=["question"]).holders() == []
    assert stored("TASK_STATE_FAILED", history=history).turn().message is None


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        (["The total ", "is ", "42", "."], "The total is 42."),
        (["Hello", " world"], "Hello world"),
        (["总", "数是", "42", "。"], "总数是42。"),
        (["Looking", "Adding up", "42"], "42"),
    ],
)
def test_an_answer_that_came_in_status_messages_is_whole(said, answer):
    task = stored(history=by_agent(*({"text": each} for each in said)))

    assert answer_for(task).content == {"text": answer}


PICTURE, TABLE = {"raw": "AAAA"}, {"data": {"rows": "x" * 60_000}}
STEPS = [{"text": f"Step {number} of many."} for number in range(3000)]


@pytest.mark.parametrize(
    "result", [{"text": "42"}, {"data": {"sum": "x" * 45_000}}], ids=["text", "data"]
)
@pytest.mark.parametrize(
    ("said", "files"),
    [([PICTURE, *STEPS], 1), ([STEPS[-1], TABLE], 0), ([PICTURE] * 30, 20)],
    ids=["long", "large", "many files"],
)
def test_what_was_said_on_the_way_is_thinned_and_never_costs_the_answer(result, said, files):
    answer = answer_for(stored(artifacts=[{"parts": [result]}], history=by_agent(*said)))

    assert (answer.content, len(answer.files)) == (result.get("data", result), files)
    assert long_text.json_size([answer.content, answer.extras]) < ROOM.bytes
    assert answer.extras["metadata"] == {"a2a-comms": {"notice": thinning.NOTICE}}
    assert STEPS[-1] not in said or answer.extras["history"][-1]["parts"] == STEPS[-1:]
