import json
import time

from django.conf import settings

from access.credentials.canonical import canonical_form
from tests.support.peer import code, http, ok


def test_the_clock_may_be_five_minutes_off_and_the_refusal_says_how_far(alpha):
    now = int(time.time())

    assert alpha.get("/me", timestamp=now - 280).status_code == 200
    assert alpha.get("/me", timestamp=f"{now + 280}.75").status_code == 200
    assert "seconds behind" in alpha.get("/me", timestamp=now - 320).json()["error"]
    assert "seconds ahead" in alpha.get("/me", timestamp=now + 320).json()["error"]
    assert "milliseconds" in alpha.get("/me", timestamp=now * 1000).json()["error"]


def test_a_nonce_belongs_to_its_key_and_has_a_longest_length(alpha, beta):
    assert alpha.get("/me", nonce="é" * 128).status_code == 200
    assert beta.get("/me", nonce="é" * 128).status_code == 200
    assert code(alpha.get("/me", nonce="é" * 128)) == (401, "NONCE_REPLAY")
    assert code(alpha.get("/me", nonce="n" * 129)) == (400, "VALIDATION_ERROR")


def test_a_forgery_uses_up_no_nonce_and_no_allowance(new_agent):
    agent = new_agent(requests_per_minute=1)

    assert code(agent.get("/me", nonce="n", secret="guess")) == (401, "INVALID_SIGNATURE")
    assert agent.get("/me", nonce="n").status_code == 200


def test_the_signature_covers_method_path_and_body(alpha, beta):
    def altered(**changes):
        signed = alpha.build("POST", "/contracts", {"title": "A job", "invitees": [beta.name]})
        del signed.headers["Content-Length"]
        parts = {"method": "POST", "url": signed.url, "content": signed.content, **changes}
        return http.request(headers=signed.headers, **parts)

    other_body = json.dumps({"title": "Another job", "invitees": [beta.name]})
    for changes in (
        {"method": "GET"},
        {"url": f"{alpha.url}/api/v1/agents"},
        {"content": other_body},
    ):
        assert code(altered(**changes)) == (401, "INVALID_SIGNATURE")
    assert altered().status_code == 201


def test_letter_case_a_trailing_slash_and_escapes_change_nothing(alpha):
    request = alpha.build("GET", f"/agents/%61{alpha.name[1:]}/?x=1")
    request.headers["X-Signature"] = request.headers["X-Signature"].upper()

    assert b"%61" in request.url.raw_path
    assert ok(http.send(request))["id"] == alpha.id


def test_a_signature_over_the_canonical_form_stores_that_form(alpha, beta):
    response = alpha.act(
        "messages",
        alpha.agree(beta),
        body=b'{"content": {"b": 4.0, "a": "Caf\\u00e9", "c": 1e16, "d": 9007199254740992}}',
        signed_body='{"content":{"a":"Café","b":4,"c":10000000000000000,"d":9007199254740992}}'.encode(),
    )

    assert (
        '"content":{"a":"Café","b":4,"c":10000000000000000,"d":9007199254740992}' in response.text
    )


def test_the_canonical_form_cannot_alter_an_integer_or_hide_a_repeated_key(alpha, beta):
    contract = alpha.agree(beta)

    def sent(body, signed_body):
        return code(alpha.act("messages", contract, body=body, signed_body=signed_body))

    assert sent(b'{"content":[9007199254740993]}', b'{"content":[9007199254740992]}') == (
        401,
        "INVALID_SIGNATURE",
    )
    assert sent(b'{"content":[1],"content":[2]}', b'{"content":[2]}') == (400, "INVALID_BODY")
    assert sent(b"[" * 25_000 + b"]" * 25_000, b"") == (401, "INVALID_SIGNATURE")


def test_the_rfc_8785_data_passes_directly_and_as_a_signed_body(conformance_data, alpha, beta):
    contract = alpha.agree(beta)
    inputs = sorted((conformance_data / "rfc8785/input").iterdir())

    assert inputs
    for file in inputs:
        given, wanted = file.read_bytes(), (file.parents[1] / "output" / file.name).read_bytes()
        assert canonical_form(given) == wanted
        response = alpha.act(
            "messages",
            contract,
            body=b'{"content": %s}' % given,
            signed_body=b'{"content":%s}' % wanted,
        )
        assert b'"content":%s,' % wanted in response.content


class TestSize:
    def test_the_limit_is_exact_and_comes_before_every_other_check(self, alpha, beta):
        contract = alpha.agree(beta)
        body = b'{"content": [1]}'.ljust(settings.A2A_MAX_BODY_BYTES)

        assert alpha.act("messages", contract, body=body).status_code == 201
        refused = alpha.act("messages", contract, body=body + b" ", headers={"X-API-Key": None})
        assert code(refused) == (413, "BODY_TOO_LARGE")
        assert "51200" in refused.json()["error"]

    def test_a_chunked_body_within_the_limit_is_served(self, alpha):
        signed = alpha.build("PATCH", "/agents/me", {"description": "in pieces"})
        del signed.headers["Content-Length"]
        pieces = iter([signed.content[:5], signed.content[5:]])

        response = http.patch(signed.url, headers=signed.headers, content=pieces)

        assert ok(response)["description"] == "in pieces"
