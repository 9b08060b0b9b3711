"""Loaded by schemathesis: signs what it sends, and steers some of it to things that exist."""

import itertools
import json
import os
import time
import uuid

import requests
import schemathesis

from tests.support.peer import sign

CALLS = itertools.count()
WORLD = json.loads(os.environ["FUZZED_WORLD"])


class Signature(requests.auth.AuthBase):
    def __call__(self, request):
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        if request.method in ("GET", "HEAD", "PUT"):
            body = b""
        timestamp, nonce = str(int(time.time())), str(uuid.uuid4())
        request.headers["X-API-Key"] = WORLD["signing_key"]
        request.headers["X-Timestamp"] = timestamp
        request.headers["X-Nonce"] = nonce
        request.headers["X-Signature"] = sign(
            WORLD["secret"], request.method, request.path_url, timestamp, nonce, body
        )
        request.headers["X-Forwarded-For"] = WORLD["address"]
        return request


@schemathesis.hook
def before_call(context, case, kwargs):
    kwargs["auth"] = Signature()
    # Two requests in three, so that generated bodies get past the 404 and the 404 is tried too.
    if next(CALLS) % 3:
        for name in case.path_parameters or {}:
            case.path_parameters[name] = WORLD.get(name, case.path_parameters[name])
        if isinstance(case.body, dict) and case.path.endswith("/contracts"):
            case.body = {"title": "Fuzzed", **case.body, "invitees": [WORLD["invitee"]]}
            if case.body.get("continues"):
                case.body["continues"] = WORLD["spare_contract_id"]
        if isinstance(case.body, dict) and isinstance(case.body.get("content"), dict):
            case.body["content"] = {**case.body["content"], "not": "empty"}
        if isinstance(case.body, dict) and case.body.get("reply_to"):
            case.body["reply_to"] = WORLD["message_id"]
    # A generated URL could name any host, and the worker would post to it.
    if (
        case.path.endswith("/webhook")
        and isinstance(case.body, dict)
        and "://" in str(case.body.get("url"))
    ):
        case.body["url"] = WORLD["url"]
    if case.path.endswith("/events") and "wait" in (case.query or {}):
        case.query["after"] = "0"  # which has events, so that it does not wait
    # It must not end the contract that it sends into, or revoke the key that it signs with.
    if (case.path_parameters or {}).get("key_id") == WORLD["signing_key"]:
        case.path_parameters["key_id"] += "-not"
    if "/contracts/" in case.path and case.path.endswith(("reject", "cancel", "close")):
        case.path_parameters["contract_id"] = WORLD["spare_contract_id"]
