"""The parts of the A2A protocol that need no store."""

import json

from a2a.bridge.door import Door
from a2a.bridge.errors import type_of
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
