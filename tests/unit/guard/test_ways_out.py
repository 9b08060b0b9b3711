"""The rules of the proxy and the routes, checked without a sandbox."""

import json

import pytest

from a2a_comms.guard.checks import providers
from a2a_comms.guard.policy.model import Route

KEY = "made-up-key-that-only-the-broker-knows"


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("MODEL_KEY", KEY)


class TestRoutes:
    @pytest.mark.parametrize(
        ("kind", "body", "is_refused"),
        [
            ("anthropic", {"mcp_servers": [{"url": "https://a.example"}]}, True),
            ("anthropic", {"messages": [{"content": [{"type": "tool_result", "content": [{"source": {"type": "url", "url": "u"}}]}]}]}, True),
            ("anthropic", {"tools": [{"type": "code_execution_20250825"}]}, True),
            ("anthropic", {"messages": [{"content": [{"tool": {"definition": {"type": "web_fetch_20250910"}}}]}]}, True),
            ("anthropic", '{"tools": [{"type": "web_fetch_20250910"}], "tools": []}', True),
            ("anthropic", "\x1f\x8b", True),
            ("anthropic", {"tools": [{"type": "web_search_20250305"}, {"type": "bash_20250124"}]}, False),
            ("anthropic", {"tools": [{"name": "t", "input_schema": {"properties": {"image_url": {}}}}]}, False),
            ("anthropic", {"messages": [{"content": [{"type": "tool_use", "input": {"source": {"url": "u"}}}]}]}, False),
            ("openai", {"messages": [{"content": [{"image_url": {"url": "https://a.example"}}]}]}, True),
            ("openai", {"web_search_options": {}}, True),
            ("openai", {"tools": [{"type": "mcp"}]}, True),
            ("openai", {"plugins": [{"id": "web"}]}, True),
            ("openai", {"type": "tool_use", "input": [{"image_url": "https://a.example"}]}, True),
            ("openai", {"prompt": {"variables": {"schema": {"image_url": "https://a.example"}}}}, True),
            ("openai", {"tools": [{"type": "function"}], "input": [{"image_url": "data:image/png;base64,"}]}, False),
        ],
    )  # fmt: skip
    def test_a_provider_is_not_made_to_fetch_or_run_anything(self, kind, body, is_refused):
        route = Route("https://a.example", (), kind, provider_tools=("web_search",))
        text = body if isinstance(body, str) else json.dumps(body)

        assert bool(providers.refusal_reason(route, text.encode())) == is_refused

    @pytest.mark.parametrize("model", ["gpt-4o-search-preview", "maker/model-1:online"])
    def test_a_model_that_searches_needs_the_owners_leave(self, model):
        route, body = (
            Route("https://a.example", (), "openai"),
            json.dumps({"model": model}).encode(),
        )

        assert "searches the web" in providers.refusal_reason(route, body)
        assert (
            providers.refusal_reason(route._replace(provider_tools=("web_search",)), body) is None
        )

    def test_a_body_that_would_swell_in_memory_is_not_parsed(self):
        body = b"[" + b"[]," * 500_000 + b"[]]"

        assert "1,000,000" in providers.refusal_reason(
            Route("https://a.example", (), "openai"), body
        )
