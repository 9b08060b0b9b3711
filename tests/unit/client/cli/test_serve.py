"""What `a2a serve` makes of a command's output."""

import pytest

from a2a_comms import InvalidInput
from a2a_comms.cli.program_agent import as_content, as_progress


@pytest.mark.parametrize(
    ("printed", "content"),
    [
        (b"one\r\ntwo\n", "one\r\ntwo\n"),
        (b"42\n", "42\n"),
        (b"[ok] Done\n", "[ok] Done\n"),
        (b'{"a": 1}\n{"a": 2}\n', '{"a": 1}\n{"a": 2}\n'),
        (b"[]\n", []),
        (b'\n {"a": [1]}\r\n', {"a": [1]}),
        ('{"a": "é"}'.encode("utf-8-sig"), {"a": "é"}),
        ('{"a": "é"}'.encode("utf-16"), {"a": "é"}),
        (b"", None),
        (b" \r\n", None),
    ],
)
def test_output_is_json_if_it_is_one_object_or_array_and_else_text(printed, content):
    assert as_content(printed) == content


def test_output_can_be_kept_as_text_and_must_be_text():
    assert as_content(b"[1]", only_text=True) == "[1]"
    with pytest.raises(InvalidInput, match="output, line 2: this is not UTF-8"):
        as_content("Dear\nJosé".encode("latin-1"))


@pytest.mark.parametrize(
    ("line", "progress"),
    [
        ("40% Linking", ("Linking", 0.4)),
        ("12,5 %: Linking", ("Linking", 0.125)),
        ("100%", ("", 1)),
        ("140% of the budget", ("140% of the budget", None)),
        ("Disk at 40%", ("Disk at 40%", None)),
    ],
)
def test_a_leading_percentage_is_the_fraction(line, progress):
    assert as_progress(line) == progress


def test_the_owner_hears_of_an_object_that_is_nearly_json(capsys):
    assert as_content(b'{"a": 1,}') == '{"a": 1,}'
    assert "line 1, column" in capsys.readouterr().err
