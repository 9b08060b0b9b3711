import json
import random

import pytest

from contracts.schemas import validator
from tests.support.peer import code
from tests.support.programs.tools import output_of, program

DRAFT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
STRING = {"type": "string"}
MISFIT = (400, "SCHEMA_VALIDATION_ERROR")
RUNAWAY = "^(?:(?=a)a|a(?!b))*(?=b)"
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
        ({"items": {"pattern": RUNAWAY}}, json.dumps(["a" * 60])),
        ({"patternProperties": {RUNAWAY: False}}, json.dumps({"a" * 60: 1})),
    ],
    ids=["doubles at each level", "millions of faults", "alike numbers", "pattern", "name"],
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


ATOMS = r"""a b - é . \d \D \w \W \s \S \. \- \/ \e \t \cJ \0 \101 \x61 \u00e9 { } ] {a} [^] [] [ab]
    [\w-.] [.-\w] [^\W_] [\s\S] [^\d-] [a-] [+--] [[a] [a&&b] [\b] [\]a] [^\ud800-\udfff] \< \1 \2"""
TEXTS = ["", *"abA1_-.é\u0667 \t\n\r\x85\ufeff\0\b[]{}<&,e/", "aa", "ab", "aba", "éa", "a-1", "{a}"]
JUDGE = """
const [patterns, texts] = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(patterns.map((each) => texts.map((text) => RegExp(each).test(text)))));
"""


def random_pattern(chance, depth=0):
    def term():
        kind = chance.random()
        if kind < 0.15:
            return chance.choice(["^", "$", r"\b", r"\B"])
        if kind < 0.25 and depth < 2:
            return f"(?{chance.choice(['=', '!', '<=', '<!'])}{chance.choice(ATOMS.split()[:-2])})"
        if kind < 0.45 and not depth:
            return f"({random_pattern(chance, 1)}){chance.choice(['', '?'])}"
        atom = chance.choice(ATOMS.split()[: -2 if depth else None])
        return atom + chance.choice(["", "", "", "?", "*", "+", "{1,2}", "+?"])

    choices = range(chance.randint(1, 2))
    return "|".join("".join(term() for _ in range(chance.randint(1, 3))) for _ in choices)


@pytest.mark.parametrize("draft", [DRAFT, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_random_patterns_with_a_look_around_match_what_they_match_in_javascript(draft):
    chance = random.Random(262)
    patterns = [f"^(?!z)(?:{random_pattern(chance)})$" for _ in range(400)]
    patterns += [r"^(?<q>a)?b\k<q>$", r"^(?<=^a*)\w(?<!b+)"]
    judged = output_of(program("node"), "-e", JUDGE, input=json.dumps([patterns, TEXTS]))

    for pattern, expected in zip(patterns, json.loads(judged), strict=True):
        schema = json.dumps({**draft, "pattern": pattern}).encode()
        assert [validator.fits(schema, json.dumps(text)) for text in TEXTS] == expected, pattern
