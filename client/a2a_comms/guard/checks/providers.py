"""Refuses model requests that have the provider fetch a URL or run a tool, which leaks data."""

import re
from collections.abc import Iterator
from typing import Any

from a2a_comms.guard.checks import bounded_json
from a2a_comms.guard.policy.model import Route

# These tool types are safe: the provider only describes them to the model, and the caller runs
# them.
_RUN_BY_THE_CALLER = {
    "anthropic": r"custom|(bash|text_editor|computer|memory)_\d{8}",
    "openai": r"function|custom|namespace|local_shell|apply_patch",
}
_FETCHING_KEYS = {"mcp_servers", "web_search_options", "plugins", "container", "server_url"}
# The values of these keys are the caller's own data, so the keys inside them are not checked.
_SCHEMAS = {"input_schema", "input_examples", "parameters", "schema", "metadata"}


def refusal_reason(route: Route, body: bytes) -> str | None:
    if route.kind == "http" or not body:
        return None
    try:
        value = bounded_json.loads(body.decode())
    except ValueError as error:
        return f"The body must be plain JSON, so that it can be checked: {str(error)[:200]}."
    if _names_a_searching_model(value) and "web_search" not in route.provider_tools:
        return "This model searches the web by itself, and provider_tools lacks 'web_search'."
    for key, item in _members(value, route.kind):
        if key in _FETCHING_KEYS and item not in (None, []) and key not in route.provider_tools:
            return f"'{key}' would have the provider act for the handler."
        if _is_remote(key, item):
            return "A URL as a source would have the provider fetch it. Send the data itself."
        for kind in _tool_kinds(key, item):
            names = {kind, re.sub(r"_\d{8}$", "", kind)}
            is_listed = names.intersection(route.provider_tools)
            if not (is_listed or re.fullmatch(_RUN_BY_THE_CALLER[route.kind], kind)):
                return f"The provider runs the tool '{kind[:60]}', and provider_tools lacks it."
    return None


def _names_a_searching_model(value: Any) -> bool:
    model = value.get("model") if isinstance(value, dict) else None
    return isinstance(model, str) and bool(re.search(r"(?i)-search\b|:online\b", model))


def _members(value: Any, kind: str) -> Iterator[tuple[str, Any]]:
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict):
            is_a_call = kind == "anthropic" and node.get("type") == "tool_use"
            for key, item in node.items():
                if key not in _SCHEMAS and not (is_a_call and key == "input"):
                    yield key, item
                    # The caller chooses the names of prompt variables, so none of them is skipped.
                    is_named = key == "variables" and isinstance(item, dict)
                    waiting.append(list(item.values()) if is_named else item)


def _is_remote(key: str, item: Any) -> bool:
    if key == "source":
        return isinstance(item, dict) and ("url" in item or item.get("type") == "url")
    if key.endswith("_url") and item is not None:
        url = item.get("url") if isinstance(item, dict) else item
        return not str(url).startswith("data:")
    return False


def _tool_kinds(key: str, item: Any) -> list[str]:
    if key not in ("tools", "definition"):
        return []
    tools = item if isinstance(item, list) else [item]
    return [str(each.get("type") or "custom") for each in tools if isinstance(each, dict)]
