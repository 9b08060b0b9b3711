"""The agents of the demo's jobs. This runs as a program, and reads their keys from its input."""

import ast
import io
import json
import sys
import time
import tokenize
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from threading import Thread
from typing import Any, TypeVar

from a2a_comms import Client, CurrentTask, Message, Responder, Task, current_task

T = TypeVar("T")

BRANCHES = (ast.If, ast.IfExp, ast.For, ast.While, ast.ExceptHandler, ast.BoolOp)
MAX_BRANCHES = 10
PRICE_PER_TOKEN = Decimal("0.000003")


def plan(message: Message) -> str:
    """Have both workers look at each file, and put their findings together."""
    wanted = [
        (worker, {"text": "Review this", "seconds": message.content["seconds"]}, [file])
        for file in message.files
        for worker in ("code-check", "docs-check")
    ]
    _task().progress(f"Waiting for {len(wanted)} reviews")
    results = _task().delegate_all(wanted, return_exceptions=True)
    return "\n".join(_text(each) if isinstance(each, Task) else each.message for each in results)


def check_code(message: Message) -> str | dict[str, Any]:
    functions = _functions(message)
    if message.content["text"] == "List what is public":
        return {"names": [each.name for each in functions if not each.name.startswith("_")]}
    counts = {
        f"{each.name} (line {each.lineno})": sum(isinstance(n, BRANCHES) for n in ast.walk(each))
        for each in _with_progress(functions, "Counting branches", message)
    }
    found = [f"{name} has {count}" for name, count in counts.items() if count > MAX_BRANCHES]
    return f"{message.files[0].name}, over {MAX_BRANCHES} branches: {', '.join(found) or 'none'}"


def check_docs(message: Message) -> str:
    answer = _task().delegate("code-check", "List what is public", message.files).answer
    names = answer.content["names"] if answer else []
    public = [each for each in _functions(message) if each.name in names]
    found = [
        f"{each.name} (line {each.lineno})"
        for each in _with_progress(public, "Reading docstrings", message)
        if not ast.get_docstring(each)
    ]
    return f"{message.files[0].name}, public with no docstring: {', '.join(found) or 'none'}"


def passing_on_to(agent: str) -> Callable[[Message], str]:
    return lambda message: _text(_task().delegate(agent, message.content))


def _functions(message: Message) -> list[ast.FunctionDef]:
    source = message.files[0].read()
    # These agents use no model, so they report the Python tokens that they read.
    tokens = sum(1 for _ in tokenize.tokenize(io.BytesIO(source).readline))
    _task().report(tokens=tokens, cost=tokens * PRICE_PER_TOKEN)
    return [each for each in ast.walk(ast.parse(source)) if isinstance(each, ast.FunctionDef)]


def _with_progress(items: Sequence[T], doing: str, message: Message) -> Iterator[T]:
    """Yield the items slowly enough to be watched, until the task is cancelled."""
    for done, item in enumerate(items):
        if _task().is_cancelled:
            return
        _task().progress(f"{doing} in {message.files[0].name}", done / len(items))
        time.sleep(message.content["seconds"])
        yield item


def _text(task: Task) -> str:
    return (task.answer and task.answer.text) or ""


def _task() -> CurrentTask:
    if (task := current_task()) is None:
        raise RuntimeError("These agents answer only tasks.")
    return task


HANDLERS: dict[str, Callable[[Message], Any]] = {
    "planner": plan,
    "code-check": check_code,
    "docs-check": check_docs,
    "sales": passing_on_to("support"),
    "support": passing_on_to("billing"),
    "billing": passing_on_to("sales"),
}

if __name__ == "__main__":
    keys = json.loads(sys.stdin.readline())
    for name, handler in HANDLERS.items():
        client = Client(None, keys[name]["key_id"], keys[name]["signing_secret"])
        responder = Responder(client, handler, accept_from=list(keys), at_once=8)
        Thread(target=responder.run, daemon=True).start()
    sys.stdin.read()  # The demo closes this when it ends, however it ends.
