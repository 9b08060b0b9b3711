"""Names that are safe to save under, and long text that travels as a file."""

import hashlib
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from a2a_comms import safe_text
from a2a_comms.protocol import file_names, long_text


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("résumé final.pdf", "résumé final.pdf"),
        ("../../etc/passwd", "passwd"),
        ("C:\\Windows\\win.ini", "win.ini"),
        ("folder/", "folder"),
        (".bashrc", "_.bashrc"),
        (" \u200d.git", "_.git"),
        ("..", "file"),
        ("", "file"),
        ("-rf", "_-rf"),
        ("NUL.txt", "_NUL.txt"),
        ("console.txt", "console.txt"),
        ("a.txt:stream", "a.txt_stream"),
        ("photo\u202egnp.exe", "photo_gnp.exe"),
        ("two\nlines. ", "two_lines"),
        ("é" * 250 + ".pdf", "é" * 108 + ".pdf"),
    ],
)
def test_a_name_is_changed_only_as_far_as_it_must_be(name, saved):
    assert file_names.safe(name) == saved


@given(st.text(st.sampled_from("./\\ :\u200d\u202e\0\ud800é😀aN") | st.characters(), max_size=300))
def test_any_name_becomes_one_visible_component(name):
    saved = file_names.safe(name)

    assert PurePosixPath(saved).parts == PureWindowsPath(saved).parts == (saved,)
    assert not file_names.comparable(saved).startswith(".")
    assert safe_text.one_line(saved) == saved
    assert len(saved.encode()) < 230


def test_names_that_differ_only_in_case_or_normalisation_compare_as_one():
    assert file_names.comparable("Caf\u00e9.txt") == file_names.comparable("cafe\u0301.TXT")


def attached(texts):
    stored = {hashlib.sha256(data).hexdigest(): data for data in texts}
    files = [
        {"sha256": hashlib.sha256(data).hexdigest(), "name": long_text.NAME, "size": len(data)}
        for data in texts
    ]
    return files, stored.__getitem__


@pytest.mark.parametrize(
    ("content", "moved"),
    [
        ({"text": "short"}, 0),
        ({"text": "\ufeff\r\n\0é" * 200}, 1),
        ({"parts": [{"text": "a" * 200}, {"text": "b" * 900, "metadata": {}}, 7]}, 1),
        ({"parts": [{"text": "a" * 900}, {"text": "a" * 900}]}, 2),
    ],
)
def test_text_that_was_moved_out_comes_back_the_same(content, moved):
    short, texts = long_text.move_out(content, 500)

    assert len(texts) == len(long_text.digests(short)) == moved
    assert long_text.json_size(short) <= 500
    assert long_text.restore(short, *attached(texts)) == (content, [])


@pytest.mark.parametrize(
    "content",
    [
        {"text": "a" * 900, "lang": "en"},
        ["a" * 900],
        {"text": "\ud800" * 900},
        {"text": "a" * (long_text.MAX_BYTES + 1)},
    ],
    ids=["data", "list", "not unicode", "too long"],
)
def test_other_content_is_not_moved(content):
    assert long_text.move_out(content, 500) == (content, [])


def test_a_marker_counts_only_with_a_text_file_of_its_own():
    files, read = attached([b"hello", b"\xff"])
    text, binary = ({"text_file": file["sha256"]} for file in files)
    copy = {**files[0], "name": "copy.txt"}

    assert long_text.restore(text, [], read) == (text, [])
    assert long_text.restore(binary, files, read) == (binary, files)
    assert long_text.restore(text, [files[0], copy], read) == ({"text": "hello"}, [copy])
    assert long_text.restore({"parts": [text, text]}, files[:1], read) == (
        {"parts": [{"text": "hello"}, text]},
        [],
    )


def test_the_texts_of_one_message_have_a_limit_together():
    half = "a" * (long_text.MAX_BYTES // 2)
    [file], read = attached([half.encode()])
    marker, text = {"text_file": file["sha256"]}, {"text": half}

    assert long_text.move_out({"parts": [text] * 3}, 500)[0] == {"parts": [marker, marker, text]}
    assert long_text.restore({"parts": [marker] * 3}, [file] * 3, read) == (
        {"parts": [text, text, marker]},
        [file],
    )
