"""Token counts, read from each form in which a provider gives them."""

import json

import pytest

from a2a_comms.guard.broker.metering import Meter
from tests.support.guard.stand_ins import anthropic_stream, openai_completion, openai_stream

CACHED = {"cache_creation_input_tokens": 20, "cache_read_input_tokens": 300}


def events(*answers, end="\n\n"):
    return "".join(f"data: {json.dumps(each)}{end}" for each in answers).encode()


def metered(kind):
    reported = []
    return Meter(kind, reported.append), reported


@pytest.mark.parametrize(
    ("kind", "answer", "tokens"),
    [
        ("anthropic", {"usage": {"input_tokens": 1, "output_tokens": 4000, **CACHED}}, 4321),
        ("anthropic", {"input_tokens": 50}, 0),  # count_tokens, which is free
        ("anthropic", {"usage": {"input_tokens": -5, "output_tokens": "7", "cache_read_input_tokens": None}}, 0),
        ("openai", {"usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12, **CACHED}}, 12),
        ("openai", {"object": "response", "usage": {"input_tokens": 10, "output_tokens": 3}}, 13),
        ("openai", ["usage"], 0),
    ],
)  # fmt: skip
def test_a_whole_answer_is_counted(kind, answer, tokens):
    meter, reported = metered(kind)

    meter.read_whole(json.dumps(answer).encode())
    meter.finish()

    assert (sum(reported), meter.is_estimated) == (tokens, False)


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize(
    ("kind", "stream", "counts"),
    [
        ("anthropic", b"".join(anthropic_stream(["a", "b"])), {"input": 1, "output": 2}),
        ("openai", events({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 6}}, end="\r\n\r\n"), {"input": 5, "output": 6}),
        ("openai", events({"response": {"usage": None}}, {"delta": "a"}, {"response": {"usage": {"input_tokens": 7, "output_tokens": 8}}}), {"input": 7, "output": 8}),
    ],
    ids=["anthropic", "chat", "responses"],
)  # fmt: skip
def test_a_stream_is_counted_and_unchanged_however_it_is_cut(kind, stream, counts, size):
    meter, reported = metered(kind)
    chunks = (stream[at : at + size] for at in range(0, len(stream), size))

    assert b"".join(meter.read_stream(chunks)) == stream
    meter.finish()
    assert (meter.counts, sum(reported), meter.is_estimated) == (
        counts,
        sum(counts.values()),
        False,
    )


@pytest.mark.parametrize("options", [None, {"include_usage": False}, {"include_usage": True}])
def test_a_chat_stream_is_asked_for_its_counts_which_only_a_caller_that_asked_sees(options):
    meter, reported = metered("openai")
    last = openai_completion("chat.completion.chunk") | {
        "choices": [],
        "usage": {"prompt_tokens": 9},
    }
    body = json.dumps({"stream": True, "stream_options": options}).encode()

    sent = json.loads(meter.prepare("/v1/chat/completions", body))
    passed = b"".join(meter.read_stream(iter([next(openai_stream(["a"])), events(last)])))

    assert (sent["stream_options"], reported) == ({"include_usage": True}, [9])
    assert (b"prompt_tokens" in passed) == (options == {"include_usage": True})


@pytest.mark.parametrize(
    ("kind", "stream", "counts"),
    [
        ("anthropic", anthropic_stream, {"input": 1, "output": 100}),
        ("openai", openai_stream, {"input": 250, "output": 100}),
    ],
)
def test_hanging_up_before_the_last_count_is_not_free(kind, stream, counts):
    meter, _ = metered(kind)
    meter.prepare("/v1/messages", b" " * 1000)

    next(each for each in meter.read_stream(stream(["word" * 100])) if b"word" in each)
    meter.finish()

    assert (meter.counts, meter.is_estimated) == (counts, True)
