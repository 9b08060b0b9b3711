"""Generated input, against the pure code that reads what a peer wrote."""

import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from contracts import schemas
from core import exact_json
from core.refusals import Code, Refusal

KEYWORDS = (
    "$schema $id id $ref $defs $anchor $dynamicRef $dynamicAnchor $recursiveRef type properties "
    "required items prefixItems allOf anyOf not if additionalProperties unevaluatedProperties "
    "patternProperties pattern enum const dependencies optional values minimum multipleOf a"
)
WORDS = (
    "object array string enum integer # #a #/a #/items #/allOf/0 #/allOf/x #/$defs/a a urn:x //[ ( "
    "https://json-schema.org/draft/2020-12/schema http://json-schema.org/draft-04/schema# "
    "https://json-schema.org/draft/2019-09/schema"
)


def json_values(keys, strings):
    scalars = st.none() | st.booleans() | st.integers(-2, 2) | strings
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=12,
    )


keywords = st.sampled_from(KEYWORDS.split())
schema_parts = json_values(keywords, st.sampled_from(WORDS.split()))


@settings(max_examples=1500)
@given(st.dictionaries(keywords, schema_parts, max_size=4), schema_parts)
def test_any_schema_is_refused_or_gives_any_content_a_verdict(schema, content):
    verdict = None
    try:
        schemas.Schema.stored_as(*schemas.admit(schema)).check(json.dumps(content))
    except Refusal as refusal:
        verdict = refusal.code

    assert verdict in (None, Code.INVALID_SCHEMA, Code.SCHEMA_VALIDATION_ERROR)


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
