"""A2A's objects as a message's content, files and extras, and back."""

import base64
import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from a2a_comms.protocol import long_text
from a2a_comms.protocol.a2a import codec, legacy, objects
from a2a_comms.protocol.a2a.codec import Turn
from tests.support.bridge import strategies as random

PDF = {"raw": "JVBERg==", "filename": "a.pdf", "mediaType": "application/pdf"}
FILES = [{"name": "a.pdf", "media_type": "application/pdf", "data": b"%PDF"}]


def decoded(content, files, extras):
    def read(file, as_text):
        data = file["data"]
        return {"text": data.decode()} if as_text else {"raw": base64.b64encode(data).decode()}

    return codec.decode(content, files, extras, read)


def through_a_message(turn, **options):
    content, uploads, extras = codec.encode(turn, **options)
    content, texts = long_text.move_out(content, 40_000)
    uploads += [codec.Upload(each, long_text.NAME, None) for each in texts]
    files = [
        each._asdict() | {"sha256": hashlib.sha256(each.data).hexdigest(), "size": len(each.data)}
        for each in uploads
    ]
    content, extras = json.loads(stored := json.dumps([content, extras]))
    assert len(stored) < 51_200
    content, files = long_text.restore(content, files, {f["sha256"]: f["data"] for f in files}.get)
    return decoded(content, files, extras)


turns = st.builds(
    Turn,
    message=st.none() | random.message,
    artifacts=st.lists(random.artifact, max_size=2),
    status=st.none() | random.message,
    history=st.lists(random.message, max_size=1),
    fields=random.having({}, metadata=random.metadata, extensions=random.names),
)


@settings(max_examples=150)
@given(turns | st.builds(Turn, random.message), st.booleans(), st.booleans())
def test_any_turn_comes_back_as_it_was(turn, is_result, is_one_text):
    assert through_a_message(turn, is_result=is_result, is_one_text=is_one_text) == turn


@given(random.part)
def test_a_part_of_0_3_comes_back_as_it_was(part):
    [old] = random.in_legacy({"parts": [part]})["parts"]

    request = {"role": "ROLE_USER", "parts": [legacy.read_part(old)]}

    assert legacy.write_message(request)["parts"] == [old]


@pytest.mark.parametrize("data", [[1], None, "", 3])
def test_data_that_is_no_object_survives_a_server_of_0_3(data):
    [sent] = legacy.write_message({"role": "ROLE_USER", "parts": [{"data": data}]})["parts"]

    assert (sent["data"], legacy.read_part(sent)) == ({"value": data}, {"data": data})


@pytest.mark.parametrize(
    ("parts", "content"),
    [([{"text": "a"}], {"text": "a"}), ([{"text": "a"}, PDF], {"text": "a"}), ([PDF], {})],
)
def test_ordinary_text_and_files_need_no_extras(parts, content):
    encoded = codec.encode(Turn({"parts": parts}))

    assert (encoded.content, encoded.extras) == (content, None)


def test_the_content_is_a_results_artifact_or_a_questions_words():
    turn = Turn(artifacts=[{"parts": [PDF, {"data": [1]}]}], status={"parts": [{"text": "More?"}]})

    assert codec.encode(turn).content == [1]
    assert codec.encode(turn, is_result=False).content == {"text": "More?"}


@pytest.mark.parametrize(
    "extras",
    [
        {"message": {"parts": [{"text": "Not the content"}, {"from": "file"}]}},
        {"message": {"parts": [{"from": "text"}]}},
        {"message": {"parts": [{"from": "text"}, {"from": "text"}, {"from": "file"}]}},
        {"message": {"parts": [{"from": "text"}, {"from": "file"}, {"from": "file"}]}},
        {"message": {"parts": [{"from": "parts"}, {"from": "file"}]}},
        {"message": {"parts": [{"from": ["text"]}, {"from": "file"}]}},
        {"message": {"parts": [{"from": "text", "metadata": 1}, {"from": "file"}]}},
        {"message": {"parts": [{"from": "text", "length": 0}, {"from": "file"}]}},
        {
            "message": {
                "parts": [{"from": "text", "length": -1}, {"from": "text"}, {"from": "file"}]
            }
        },
        {"artifacts": []},
        {"artifacts": [{}, {}]},
        {"status": 1},
        {"metadata": []},
        {"anything": "else"},
    ],
)
def test_extras_can_neither_hide_nor_multiply_the_content_or_a_file(extras):
    assert decoded({"text": "a"}, FILES, extras) == Turn({"parts": [{"text": "a"}, PDF]})


@pytest.mark.parametrize("text", ["+/8=", "-_8", "+/\n8=\n"])
def test_bytes_are_read_in_each_spelling_of_base64(text):
    assert objects.from_base64(text) == b"\xfb\xff"
