"""The examples in the client's guides do what the guides say."""

import pytest

from tests.support.manual.pages import guide_blocks


@pytest.mark.parametrize("number", [1, 2])
def test_an_sdk_example_prints_what_the_manual_shows(number, pair, capsys):
    exec(guide_blocks("sdk.md", "python")[number], {})

    assert capsys.readouterr().out == guide_blocks("sdk.md", "text")[number]
