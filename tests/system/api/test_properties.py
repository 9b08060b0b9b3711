"""Generated input, against the pure code that reads what a peer wrote."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from contracts import schemas
from core.refusals import Code, Refusal
from tests.support.api.strategies import json_values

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
