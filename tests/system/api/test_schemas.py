import json

import pytest

from tests.support.peer import code

DRAFT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
STRING = {"type": "string"}
MISFIT = (400, "SCHEMA_VALIDATION_ERROR")
TREE = {
    **DRAFT,
    "type": "object",
    "properties": {"name": STRING, "children": {"type": "array", "items": {"$ref": "#"}}},
}


@pytest.mark.parametrize(
    ("schema", "content"),
    [
        ({"allOf": [{"items": {"$ref": "#"}}] * 2, "type": "array"}, "[" * 60 + "1" + "]" * 60),
        ({"items": {"allOf": [{"const": "x"}] * 2000}}, json.dumps([0] * 15_000)),
        ({"uniqueItems": True}, f"[{','.join(f'{n}e-399' for n in range(1, 2000))}]"),
    ],
    ids=["doubles at each level", "millions of faults", "numbers that look alike"],
)
def test_a_check_that_takes_too_long_is_stopped_and_the_next_one_works(
    alpha, beta, schema, content
):
    contract = alpha.agree(beta, message_schema={**DRAFT, **schema})

    response = alpha.act("messages", contract, body=f'{{"content": {content}}}'.encode())

    assert code(response) == MISFIT
    assert "limit on time or memory" in response.json()["error"]
    assert alpha.send(alpha.agree(beta, message_schema=TREE)).status_code == 201


def test_the_json_schema_test_suite_passes_through_the_api(conformance_data, alpha, beta):
    wrong, cases = [], 0
    for file in sorted((conformance_data / "json-schema").glob("*.json")):
        for group in json.loads(file.read_bytes()):
            # Content is an object or an array, so each instance travels as a member of one.
            inner = group["schema"]
            if isinstance(inner, dict):
                inner = {"$id": "https://suite.example/schema", **inner}
            schema = {**DRAFT, "properties": {"value": inner}}
            contract = alpha.agree(beta, message_schema=schema, max_turns=100)
            for case in group["tests"]:
                cases += 1
                answer = code(alpha.send(contract, {"value": case["data"], "n": 1}))
                if answer != ((201, None) if case["valid"] else MISFIT):
                    wrong.append((file.name, group["description"], case["description"]))

    assert cases > 400
    assert wrong == []
