"""The parts of the A2A protocol that need no store."""

import json

import pytest

from a2a.bridge.door import Door
from a2a.bridge.errors import type_of
from a2a.bridge.files import incoming
from a2a.http.requests import Request
from core.refusals import Code, Refusal


def test_every_code_has_terms_and_the_fronts_refusals_take_the_bindings_form():
    assert all(type_of(Refusal(code, "")).rpc_code < -31999 for code in Code)
    busy = Refusal(Code.UNAVAILABLE, "Busy.")

    def refused_unread(path):
        request = Request({"method": "POST", "raw_path": path, "query_string": b"", "headers": []})
        return Door.as_view()(request, None, {}).refuse(busy)

    assert json.loads(refused_unread(b"/a2a/beta/rpc/").body)["error"]["code"] == -32000
    assert refused_unread(b"/a2a/rpc/tasks").status == 503


def test_a_large_body_is_parsed_only_if_its_texts_and_files_make_it_large():
    long = '"quoted" ' * 10_000
    incoming.require_small_but_for_parts(json.dumps([{"text": long}, {"raw": long}]).encode())

    for value in ([{"data": long}], [{}] * 20_000, [{"text": ""}] * 5_000, {long: {"text": long}}):
        with pytest.raises(Refusal, match="as a file"):
            incoming.require_small_but_for_parts(json.dumps(value).encode())
