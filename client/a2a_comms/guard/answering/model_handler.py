"""The handler that runs no code: the broker asks a model once, and offers it no tools."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from a2a_comms.guard.broker import routes
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.broker.route_calls import RouteCall
from a2a_comms.guard.policy import system_prompt
from a2a_comms.guard.policy.model import Model
from a2a_comms.guard.sandbox.supervisor import MAX_OUTPUT, RunResult
from a2a_comms.sdk.transport import responses, retries

_POLL_SECONDS = 0.05
_MAX_PAUSE = 600
_CUT_SHORT = ("model_context_window_exceeded", "pause_turn", "refusal", "content_filter")
_TASK = (
    "\nThe user's turn is JSON from the guard. Answer its `message`, as its `instruction` says if "
    "it has one. "
)
_FORMS = {
    "text": "All that you write is sent to the peer as your reply.",
    "json": 'Write only a JSON object: {"reply": {"content": ...}}, which is sent to the peer. '
    'Add "close": "a reason" to end the contract.',
}


class _Passing(Exception):
    """The call failed for a reason that waiting can cure. The text says which, as a clause."""

    def __init__(self, why: str, retry_after: float | None = None) -> None:
        super().__init__(why)
        self.retry_after = retry_after


def ask(
    caller: Caller, model: Model, briefing: bytes, stop_reason: Callable[[], str | None]
) -> RunResult:
    """Ask in another thread, since a request cannot be interrupted but can be abandoned."""
    result: Future[RunResult] = Future()

    def work() -> None:
        try:
            result.set_result(_ask_until_answered(caller, model, briefing))
        except Exception as error:
            result.set_exception(error)

    caller.record("run.started", {"model": model.name, "mode": "no tools"}, redact=False)
    threading.Thread(target=work, daemon=True).start()
    while not wait([result], _POLL_SECONDS).done:
        if reason := stop_reason():
            caller.waits.end()
            return RunResult(1, reason)
    return result.result()


def _ask_until_answered(caller: Caller, model: Model, briefing: bytes) -> RunResult:
    failures = 0
    while True:
        try:
            return _ask(caller, model, briefing)
        except _Passing as fault:
            if (failures := failures + 1) == 1:
                caller.broker.notices.tell(f"A message waits, and is tried again: {fault}.")
            # The pauses grow long, since each attempt counts towards `route_calls`.
            least = min(max(fault.retry_after or 0, 2.0 ** min(failures - 4, 6)), _MAX_PAUSE)
            if not caller.waits.sleep(retries.back_off(failures, least)):
                return RunResult(1, str(fault))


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
    call = RouteCall(caller, model.route, route, "POST", route.base_path + path)
    content = json.dumps(body | {"model": model.name}).encode()
    try:
        with call.send(headers, content, profile.resources.seconds) as (response, chunks):
            if retries.is_transient_status(response.status_code):
                raise _Passing(str(caller.model_fault), responses.retry_after(response.headers))
            if not response.is_success:
                return RunResult(1, caller.model_fault, stderr=next(chunks, b""))
            return _read(route.kind, json.loads(b"".join(chunks)), model)
    except HttpError as refusal:
        why = f"the model could not be asked. {str(refusal).rstrip('.')}"
        # After a timeout the provider may have done the work, and would be paid again and again.
        if refusal.body["code"] in ("upstream.failed", "limit.route_calls"):
            raise _Passing(why, refusal.body.get("retry_after")) from None
        return RunResult(1, caller.model_fault or why)
    except (ValueError, LookupError, TypeError, AttributeError):
        return RunResult(1, "the provider's answer was not in its documented form")


def _read(kind: str, answer: Any, model: Model) -> RunResult:
    if kind == "anthropic":
        text = "".join(each["text"] for each in answer["content"] if each["type"] == "text")
        ending = answer.get("stop_reason")
    else:
        choice = answer["choices"][0]
        text, ending = choice["message"]["content"] or "", choice.get("finish_reason")
    if ending in ("max_tokens", "length"):
        return RunResult(
            1, f"the answer was cut off at {model.max_tokens:,} tokens (model.max_tokens)"
        )
    if ending in _CUT_SHORT:
        return RunResult(1, f"the provider cut the answer short ({ending})")
    if len(data := text.encode()) > MAX_OUTPUT:
        return RunResult(1, "the answer has more than 1 MiB")
    return RunResult(0, stdout=data)
