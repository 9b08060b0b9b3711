import re

import pytest

from tests.support.api.unsigned import unsigned
from tests.support.peer import code, ok

__all__ = ["unsigned"]  # pytest finds these fixtures here


def test_health_status_and_ready_need_no_signature(unsigned):
    health, status = ok(unsigned("/api/v1/health")), ok(unsigned("/api/v1/status/"))

    assert health["status"] == "ok"
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", health["timestamp"])
    assert status["status"] == "operational"
    assert status["kill_switch"] == {"active": False, "activated_at": None, "activated_by": None}
    assert ok(unsigned("/api/v1/ready"))["status"] == "ready"
    assert unsigned("/api/v1/health", "HEAD").status_code == 200


def test_discovery_is_signed_and_advertises_no_projects(alpha, unsigned):
    response = alpha.get("/.well-known/agent.json")

    assert code(unsigned("/.well-known/agent.json")) == (401, "MISSING_HEADERS")
    assert (ok(response)["name"], ok(response)["protocol_version"]) == ("a2a-comms", "1.0")
    assert ok(response)["rate_limits"]["health_per_minute"] == 30
    assert "project" not in response.text
    assert response.headers["Cache-Control"] == "public, max-age=3600, s-maxage=3600"
    assert response.headers["Access-Control-Allow-Origin"] == "*"


@pytest.mark.parametrize("path", ["/api", "/api/v2/me", "/api/v1/contracts//", "/api/v1/%00%ff%0a"])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_an_unknown_path_gets_the_json_error(unsigned, path, method):
    assert code(unsigned(path, method)) == (404, "NOT_FOUND")


@pytest.mark.parametrize("method", ["DELETE", "OPTIONS", "PUT", "SERVE"])
def test_an_unknown_method_gets_the_json_error_and_those_allowed(alpha, method):
    response = alpha.request(method, "/contracts")

    assert code(response) == (405, "METHOD_NOT_ALLOWED")
    assert response.headers["Allow"] == "GET, HEAD, POST"


@pytest.mark.parametrize("parameter", ["charset=hex", "x*=bogus''%ff", "charset*=utf-8''%00"])
def test_the_content_type_is_not_looked_at(unsigned, parameter):
    assert (
        unsigned("/api/v1/health?a=b", **{"Content-Type": f"a/b; {parameter}"}).status_code == 200
    )
