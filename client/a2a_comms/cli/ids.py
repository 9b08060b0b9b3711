"""Lets the start of an id stand for all of it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.errors import NotFound
from a2a_comms.sdk.models import Approval, Contract, Delivery, Message, Task

if TYPE_CHECKING:
    from a2a_comms.sdk.client import Client

T = TypeVar("T", Approval, Contract, Message, Delivery, Task)

_LISTED_BY = {
    "approval": "approvals --status all",
    "contract": "contracts",
    "message": "messages",
    "task": "tasks --state all [--role caller]",
    "delivery": "webhook deliveries",
}
_WHOLE = 36
_MAX_CANDIDATES = 5


def short(id: str) -> str:
    return id[:8]


def contract_id(client: "Client", text: str) -> str:
    return _resolve("contract", text, client.contracts, lambda each: f"{each.title:.30}")


def message_id(client: "Client", contract: str, text: str) -> str:
    search = partial(client.messages, contract, with_text=False)
    return _resolve("message", text, search, lambda each: f"turn {each.turn_number}")


def task_id(client: "Client", text: str) -> str:
    def search(id_prefix: str) -> Iterator[Task]:
        for role in ("caller", "agent"):
            yield from client.tasks("all", role=role, id_prefix=id_prefix, with_text=False)

    return _resolve("task", text, search, lambda each: f"{each.caller.name} to {each.agent.name}")


def delivery_id(client: "Client", text: str) -> str:
    return _resolve("delivery", text, client.deliveries, lambda each: each.event)


def approval_id(client: "Client", text: str) -> str:
    search = partial(client.approvals, "all")
    return _resolve("approval", text, search, lambda each: f"{each.action:.30}")


def _resolve(
    kind: str, text: str, search: Callable[..., Iterator[T]], describe: Callable[[T], str]
) -> str:
    prefix = text.strip().lower()
    if not re.fullmatch(r"[0-9a-f][0-9a-f-]{0,35}", prefix):
        article = "an" if kind == "approval" else "a"
        raise InvalidInput(f"'{text}' is not {article} {kind} id, or the start of one.")
    if len(prefix) == _WHOLE:
        return prefix
    # A v1 server ignores the filter, so it is applied here as well.
    matches = (each for each in search(id_prefix=prefix) if each.id.startswith(prefix))
    found = list(islice(matches, _MAX_CANDIDATES + 1))
    if not found:
        message = f"No {kind} id starts with {prefix}. `a2a {_LISTED_BY[kind]}` lists them."
        raise NotFound(message, 404, {"code": "NOT_FOUND"})
    if len(found) > 1:
        names = [f"{each.id} ({describe(each)})" for each in found[:_MAX_CANDIDATES]]
        more = ", and more" if len(found) > _MAX_CANDIDATES else ""
        raise InvalidInput(f"Several {kind} ids start with {prefix}: {', '.join(names)}{more}.")
    return found[0].id
