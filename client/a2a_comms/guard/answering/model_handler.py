"""The handler that runs no code: the broker asks a model once, and offers it no tools."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

import httpx

from a2a_comms.guard.broker import api, routes, upstreams
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.policy import system_prompt
from a2a_comms.guard.policy.model import Model
from a2a_comms.guard.sandbox.supervisor import MAX_OUTPUT, RunResult

_POLL_SECONDS = 0.05
_TASK = "\nThe user's turn is JSON from the guard. Answer its `message`. "
_FORMS = {
    "text": "All that you write is sent to the peer as your reply.",
    "json": 'Write only a JSON object: {"reply": {"content": ...}}, which is sent to the peer. '
    'Add "close": "a reason" to end the contract.',
}


def ask(
    caller: Caller, model: Model, briefing: bytes, stop_reason: Callable[[], str | None]
) -> RunResult:
    """Ask in another thread, since a request cannot be interrupted but can be abandoned."""
    result: Future[RunResult] = Future()

    def work() -> None:
        try:
            result.set_result(_ask(caller, model, briefing))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not wait([result], _POLL_SECONDS).done:
        if reason := stop_reason():
            return RunResult(1, reason)
    return result.result()


def _ask(caller: Caller, model: Model, briefing: bytes) -> RunResult:
    broker, profile = caller.broker, caller.profile
    route = broker.policy.routes[model.route]
    rules = system_prompt.rules(broker.policy, caller.session.marker)
    rules += _TASK + _FORMS[profile.output]
    messages = [{"role": "user", "content": briefing.decode()}]
    headers = [*routes.credential_for(route)[0], (b"content-type", b"application/json")]
    if route.kind == "anthropic":
        path = "/v1/messages"
        body = {"system": rules, "messages": messages, "max_tokens": model.max_tokens}
        headers.append((b"anthropic-version", b"2023-06-01"))
    else:
        path = "/chat/completions"
        messages.insert(0, {"role": "system", "content": rules})
        body = {"messages": messages, "max_completion_tokens": model.max_tokens}
    url, content = route.origin + route.base_path + path, json.dumps(body | {"model": model.name})
    try:
        api.spend(caller, "route_calls")
        caller.record("run.started", {"model": model.name, "mode": "no tools"}, redact=False)
        request = httpx.Request("POST", url, headers=headers, content=content)
        with broker.upstreams.ask(request, profile.resources.seconds) as response:
            if not response.is_success:
                return RunResult(1, f"the model's provider answered {response.status_code}")
            answer = json.loads(upstreams.read(response, MAX_OUTPUT))
        if route.kind == "anthropic":
            text = "".join(each["text"] for each in answer["content"] if each["type"] == "text")
        else:
            text = answer["choices"][0]["message"]["content"] or ""
        return RunResult(0, stdout=text.encode())
    except HttpError as refusal:
        return RunResult(1, f"the model could not be asked. {str(refusal).rstrip('.')}")
    except (ValueError, LookupError, TypeError, AttributeError):
        return RunResult(1, "the provider's answer was not in its documented form")
