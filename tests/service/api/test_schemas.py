import json
import re
import socket
from decimal import Decimal
from typing import Literal

import pydantic
import pytest
from pydantic import BaseModel, Field, create_model

from tests.support.peer import code, ok

DRAFT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
STRING = {"type": "string"}
MISFIT = (400, "SCHEMA_VALIDATION_ERROR")
REPORT = {
    "type": "object",
    "title": "A report",
    "properties": {
        "state": {"type": "enum", "values": ["ok", "bad"]},
        "required": {"type": "number", "optional": True, "description": "Named like a keyword"},
        "rows": {
            "type": "array",
            "items": {"type": "object", "properties": {"ok": {"type": "boolean"}}},
        },
    },
}
TREE = {
    **DRAFT,
    "type": "object",
    "properties": {"name": STRING, "children": {"type": "array", "items": {"$ref": "#"}}},
}


class Unset(pydantic.BaseModel):
    """Its field is optional, but its schema shows no default."""

    a: list[str] = pydantic.Field(default_factory=list)


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def test_a_descriptor_requires_what_it_lists_and_allows_the_rest(alpha, beta):
    contract = alpha.agree(beta, message_schema=REPORT)

    assert beta.contract(contract)["message_schema"] == REPORT
    assert ok(alpha.send(contract, {"state": "ok", "rows": [], "more": 1}))["content"]["more"] == 1
    for misfit in (
        {"required": None},
        {"required": True},
        {"required": "1"},
        {"state": "OK"},
        {"rows": {}},
    ):
        assert code(alpha.send(contract, {"state": "ok", "rows": [], **misfit})) == MISFIT


def test_a_misfit_lists_every_fault_with_its_path(alpha, beta):
    contract = alpha.agree(beta, message_schema=REPORT)

    refusal = alpha.send(contract, {"rows": [{"ok": True}, {"ok": 1}]}).json()

    assert sorted(fault["path"] for fault in refusal["errors"]) == ["rows.1.ok", "state"]
    assert 'at "state": is required' in refusal["error"]
    assert 'at "rows.1.ok": 1 is not of type "boolean"' in refusal["error"]
    assert isinstance(refusal["details"], str)
    assert "at root: " in alpha.send(contract, [1]).json()["error"]


@pytest.mark.parametrize(
    ("schema", "dialect", "takes_no_a"),
    [
        ({"type": "object", "properties": {"a": STRING}}, "descriptor", False),
        ({**DRAFT, "type": "object", "properties": {"a": STRING}}, "json-schema", True),
        ({"type": "object", "properties": {"a": STRING}, "required": []}, "json-schema", True),
        ({"properties": {"a": {"type": "integer"}}, "required": ["a"]}, "json-schema", False),
        ({"properties": {"a": {"type": "integer"}}, "title": "Options"}, "json-schema", True),
        ({"properties": {"a": {**STRING, "default": ""}}}, "json-schema", True),
        (Unset.model_json_schema(), "json-schema", True),
        (
            {"type": "object", "title": "Set", "properties": {"a": {"title": "A", **STRING}}},
            "descriptor",
            False,
        ),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "required": ["a"]},
            "json-schema",
            False,
        ),
    ],
)
def test_the_dialect_decides_what_silence_means(alpha, beta, schema, dialect, takes_no_a):
    contract = alpha.agree(beta, message_schema=schema)

    assert beta.contract(contract)["schema_dialect"] == dialect
    assert alpha.send(contract, {"b": 1}).is_success is takes_no_a


BROKEN = {
    "empty": ({}, ['"type"']),
    "no inner type": ({"type": "array", "items": {}}, ['at "items"']),
    "unknown type": ({"type": "array", "items": {"type": "text"}}, ["'text'"]),
    "type of no kind": ({"type": {"a": 1}}, ['"type"']),
    "no values": ({"type": "array", "items": {"type": "enum", "values": []}}, ['"values"']),
    "root that nothing meets": (STRING, ["at root"]),
    "ambiguous": (
        {"type": "object", "properties": {"a": {"type": "integer"}}},
        ["$schema", "integer"],
    ),
    "mixed": (
        {"type": "object", "properties": {"a": {**STRING, "optional": True}}, "required": []},
        ['"optional"', '"required"'],
    ),
    "mixed with values": (
        {"type": "array", "minItems": 1, "items": {"type": "enum", "values": ["a"]}},
        ['"values"', '"minItems"'],
    ),
    "bad keyword": ({**DRAFT, "minItems": "two"}, ['at "minItems"']),
    "unknown draft": ({"$schema": "urn:example:draft"}, ["urn:example:draft"]),
    "dangling": ({**DRAFT, **ref("none")}, ["#/$defs/none"]),
    "pointer to a string": ({**DRAFT, "$ref": "#/$schema"}, ["message_schema"]),
    "pointer through a string": ({**DRAFT, "$ref": "#/$schema/x"}, ["message_schema"]),
    "pointer to a wrong schema": (
        {**DRAFT, "$ref": "#/x", "x": {"$id": 5, "items": [{"$id": 5}]}},
        ["message_schema"],
    ),
    "loop": ({**DRAFT, "$ref": "#"}, ["loop"]),
    "long loop": (
        {**DRAFT, **ref("a"), "$defs": {"a": {"not": ref("b")}, "b": {"anyOf": [ref("a")]}}},
        ["loop"],
    ),
    "dynamic loop": ({**DRAFT, "$dynamicAnchor": "a", "allOf": [{"$dynamicRef": "#a"}]}, ["loop"]),
    "long chain": (
        {**DRAFT, **ref(0), "$defs": {n: ref(n + 1) for n in range(1500)} | {1500: {}}},
        ["nests more"],
    ),
    "deep chain": (
        {**DRAFT, **ref(0), "$defs": {n: {"items": ref(n + 1)} for n in range(900)} | {900: {}}},
        ["nests more"],
    ),
    "bomb": (
        {
            **DRAFT,
            **ref(0),
            "$defs": {n: {"prefixItems": [ref(n + 1)] * 2} for n in range(40)} | {40: {}},
        },
        ["10000 nodes"],
    ),
    "open group": ({**DRAFT, "items": {"pattern": r"(?=\d"}}, ['"(?=\\\\d" is not a "regex"']),
    "open class": ({**DRAFT, "patternProperties": {r"(?=a)[\w": {}}}, ['is not a "regex"']),
    "range backwards": ({**DRAFT, "pattern": "(?=a)[z-a]"}, ['at "pattern"']),
    "costly patterns": (
        {**DRAFT, "prefixItems": [{"pattern": rf"^\p{{L}}{{1,200}}x{n}$"} for n in range(500)]},
        ["limit on time or memory"],
    ),
    "values on a string": ({"type": "array", "items": {**STRING, "values": ["a"]}}, ['"values"']),
}


@pytest.mark.parametrize(("schema", "words"), BROKEN.values(), ids=BROKEN)
def test_a_broken_schema_is_refused_when_proposed(alpha, beta, schema, words):
    response = alpha.try_propose(beta, message_schema=schema)

    assert code(response) == (400, "INVALID_SCHEMA")
    assert [word for word in words if word not in response.json()["error"]] == []


def test_no_reference_is_fetched_from_network_or_disk(alpha, beta, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(DRAFT))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for target in (
            f"http://127.0.0.1:{listener.getsockname()[1]}/s",
            (tmp_path / "schema.json").as_uri(),
        ):
            for schema in (
                {**DRAFT, "$ref": target},
                {"$schema": target},
                {**DRAFT, "$id": target, "$ref": "b"},
            ):
                assert code(alpha.try_propose(beta, message_schema=schema)) == (
                    400,
                    "INVALID_SCHEMA",
                )
            alpha.try_propose(
                beta, message_schema={**DRAFT, "items": {"$id": "urn:x", "$schema": target}}
            )

        with pytest.raises(BlockingIOError):
            listener.accept()


def test_an_ordinary_recursive_schema_works_deep_and_wide(alpha, beta):
    contract = alpha.agree(beta, message_schema=TREE)
    deep = {"name": "leaf"}
    for _ in range(30):
        deep = {"name": "branch", "children": [deep]}
    wide = {"children": [{"name": f"n{n}", "children": []} for n in range(1400)]}

    assert alpha.send(contract, deep).status_code == 201
    assert alpha.send(contract, wide).status_code == 201
    wide["children"][7]["name"] = 7
    assert alpha.send(contract, wide).json()["errors"][0]["path"] == "children.7.name"


@pytest.mark.parametrize(
    ("pattern", "content"),
    [
        ("^.{1,5000}$", ["é" * 5000]),
        (r"^[\p{L} ]{1,100}$", ["Zoë Müller"]),
        (r"^([a-z0-9-]{1,63}\.){1,127}[a-z]{2,63}$", ["www.example.com"] * 300),
        ("^[A-Za-z0-9+/]{0,10000}={0,2}$", ["QUJD" * 1500]),
    ],
    ids=["length", "name", "host names", "base64"],
)
def test_ordinary_patterns_work(alpha, beta, pattern, content):
    contract = alpha.agree(beta, message_schema={**DRAFT, "items": {"pattern": pattern}})

    assert alpha.send(contract, content).status_code == 201
    assert code(alpha.send(contract, ["\n!"])) == MISFIT


def test_a_pattern_that_would_backtrack_is_simply_checked(alpha, beta):
    contract = alpha.agree(beta, message_schema={**DRAFT, "items": {"pattern": "^(a+)+$"}})

    assert "does not match" in alpha.send(contract, ["a" * 40_000 + "!"]).json()["error"]


@pytest.mark.parametrize("draft", [DRAFT, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_an_ecma_pattern_works_wherever_it_stands_and_a_fault_quotes_it_as_written(
    alpha, beta, draft
):
    schema = {
        **draft,
        "properties": {
            "const": {"$ref": "#/components/Name"},
            "pattern": {"const": {"pattern": "(?=a)"}},
        },
        "patternProperties": {r"^(?!_)\d$": STRING, r"^(?!_)[0-9]$": {"minLength": 2}},
        "additionalProperties": False,
        "components": {"Name": {"pattern": r"^[\w-.]+$"}},
    }
    contract = alpha.agree(beta, message_schema=schema)

    assert beta.contract(contract)["message_schema"] == schema
    ok(alpha.send(contract, {"const": "a-b.c", "pattern": {"pattern": "(?=a)"}, "7": "xy"}))
    for misfit in ({"7": 7}, {"7": "x"}, {"\u0667": "xy"}):
        assert code(alpha.send(contract, misfit)) == MISFIT
    assert alpha.send(contract, {"const": "é"}).json()["errors"] == [
        {"path": "const", "message": r'"é" does not match "^[\w-.]+$"'}
    ]


@pytest.mark.parametrize("neighbour", [{}, {"propertyNames": {"pattern": "(?=a)"}}])
@pytest.mark.parametrize(
    ("pattern", "fit", "misfit"),
    [
        ("(?i)^[[a]$", "A", "b"),
        ("^a.$", "a\r", "a\n"),
        (r"\bx", " x", "éx"),
        (r"^\<a\>$", "a", "<a>"),
    ],
)
def test_a_pattern_that_the_release_took_keeps_its_meaning(
    alpha, beta, neighbour, pattern, fit, misfit
):
    schema = {**DRAFT, **neighbour, "items": {"pattern": pattern}}
    contract = alpha.agree(beta, message_schema=schema)

    assert alpha.send(contract, [fit]).status_code == 201
    assert code(alpha.send(contract, [misfit])) == MISFIT


def test_each_schema_that_pydantic_and_zod_wrote_judges_its_messages(conformance_data, alpha, beta):
    samples = json.loads((conformance_data / "generated-schemas.json").read_bytes())
    verdicts = {}
    for sample in samples:
        contract = alpha.agree(beta, message_schema=sample["schema"])
        verdicts[sample["name"]] = [
            code(alpha.send(contract, sample[kind])) for kind in ("valid", "invalid")
        ]
        ok(alpha.act("close", contract))

    assert len(verdicts) > 10
    assert verdicts == {sample["name"]: [(201, None), MISFIT] for sample in samples}


def test_a_pydantic_model_with_python_patterns_and_models_that_refer_to_each_other(alpha, beta):
    names = [f"Operation{n}" for n in range(8)]
    operand = " | ".join([*names, "Decimal"])
    models = {
        name: create_model(name, kind=Literal[name], left=operand, right=(operand, Decimal(0)))
        for name in names
    }

    class Options(BaseModel):
        tags: list[str] = Field(default_factory=list)
        quoted: str = Field("a", pattern=re.compile(r"(?i)\A(?!x)(?P<q>'?)[a-z]+(?P=q)\Z"))
        formula: models[names[0]] | None = None

    Options.model_rebuild(_types_namespace={**models, "Decimal": Decimal})
    contract = alpha.agree(beta, message_schema=Options.model_json_schema())

    for fit in ({"quoted": "'Ab'"}, {"formula": {"kind": "Operation0", "left": "1.50"}}):
        assert alpha.send(contract, fit).status_code == 201
    for misfit in ({"quoted": "'Ab"}, {"quoted": "Xa"}, {"formula": {"kind": "Operation0"}}):
        assert code(alpha.send(contract, misfit)) == MISFIT


def test_numbers_are_compared_exactly(alpha, beta):
    schema = {**DRAFT, "items": {"maximum": 9007199254740992, "multipleOf": 0.01}}
    contract = alpha.agree(beta, message_schema=schema)

    assert alpha.send(contract, [19.99, 9007199254740992]).status_code == 201
    assert code(alpha.send(contract, [9007199254740993])) == MISFIT
    assert code(alpha.act("messages", contract, body=b'{"content":[%s]}' % (b"9" * 5000))) == MISFIT
