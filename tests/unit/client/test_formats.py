"""Signatures, JSON, encodings and escaping."""

import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2a_comms import InvalidInput, safe_text
from a2a_comms.protocol import decoding, exact_json, signing

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


def test_signatures_match_the_protocols_vectors():
    def sign(method, target, nonce, body):
        return signing.signature(
            "example-secret",
            method=method,
            target=target,
            timestamp="1800000000",
            nonce=nonce,
            body=body.encode(),
        )

    assert sign("GET", "/api/v1/contracts?status=active", "nonce-1", "") == (
        "a6b85fe48aaaf49069fd49ad434fb379832d1f7eaa28dcb9bfe99af0700a5564"
    )
    body = '{"invitees":["beta"],"max_turns":4,"title":"Café"}'
    assert sign("POST", "/api/v1/contracts", "nonce-2", body) == (
        "b361649ed89d2bbf55097e4440bfa1ca17e4d10ca309adde4b9b20f937689dca"
    )


@given(VALUES, st.booleans())
def test_json_shown_safely_still_means_the_same(value, indent):
    assert json.loads(safe_text.as_json(value, indent=indent)) == value


def test_numbers_keep_their_spelling_and_still_compute():
    text = f"[1.10,1e-05,-0,1E+2,{'9' * 5000}]"
    numbers = exact_json.loads(text)

    assert exact_json.dumps(numbers) == text
    assert numbers == [1.1, 0.00001, 0, 100, 10**5000 - 1]
    assert exact_json.dumps([Decimal("1.10"), 10**5000]) == f"[1.10,1{'0' * 5000}]"


@pytest.mark.parametrize("value", [float("nan"), Decimal("Infinity"), {1: 2}, b"bytes"])
def test_what_json_cannot_hold_is_refused(value):
    with pytest.raises(InvalidInput, match="JSON"):
        exact_json.dumps([value])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('{"a": {"b": "}"},\r\n "b": 1, "\\u0061": 2}', "line 2, column 10: .*Repeated key"),
        ('["NaN",\n NaN]', "line 2, column 2: .*NaN"),
        ('{\n"a" 1}', "line 2, column 5"),
        pytest.param("[" * 100_000, "line 1", id="deep"),
    ],
)
def test_broken_json_is_reported_with_its_place(text, fault):
    with pytest.raises(InvalidInput, match=f"x.json, {fault}"):
        decoding.parse_json(text, "x.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("text", ['{"a": "é😀"}', "日本語 and more"])
def test_every_usual_encoding_reads_the_same(text, encoding):
    assert decoding.decode(f"\ufeff{text}".encode(encoding), "file") == text


def test_another_encoding_is_refused_rather_than_guessed():
    with pytest.raises(InvalidInput, match="file, line 2"):
        decoding.decode("one\ncafé!".encode("cp1252"), "file")


def test_a_stray_nul_does_not_turn_utf_8_into_utf_16():
    with pytest.raises(InvalidInput, match="NUL"):
        decoding.decode(b"The notes are ready.\0\n", "file")


def test_hidden_characters_become_visible_and_real_writing_stays():
    assert safe_text.one_line("\x1b[2J\t\n\x9b\u202e\u2028") == r"\x1b[2J\t\n\x9b\u202e\u2028"
    assert safe_text.one_line("é 日本 👩\u200d💻") == "é 日本 👩\u200d💻"
