"""Generated input, against the pure code that reads what a peer wrote."""

import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from core import exact_json
from core.refusals import Refusal
from tests.support.api.strategies import json_values


@given(json_values(st.text(), st.text()), st.booleans(), st.sampled_from([None, 2]))
def test_json_keeps_its_meaning_and_order_however_it_is_spelt(value, escaped, indent):
    text = json.dumps(value, ensure_ascii=escaped, indent=indent)

    written = exact_json.dumps(exact_json.loads(text.encode()))

    assert written.decode() == json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*'[]{}":,\\ -', '"a"', "1", "1e400", "NaN", "\\ud800", "\\u"])))
def test_whatever_is_parsed_is_plain_json(pieces):
    text = "".join(pieces)

    with suppress(Refusal):
        parsed = exact_json.loads(text.encode())
        assert json.loads(exact_json.dumps(parsed)) == json.loads(text)
