"""Tasks and questions for the dashboard to show, made through the signed API."""

from types import SimpleNamespace

from django.utils import timezone

from core.scopes import system_scope
from oversight.models import Loop
from tests.support.peer import ok


def open_task(caller, agent, contract, text="Count the stock", **fields):
    body = {"to": agent.name, "contract_id": contract, "content": {"text": text}, **fields}
    return ok(caller.post("/tasks", body))["id"]


def act(agent, task, action, **fields):
    return ok(agent.post(f"/tasks/{task}/{action}", fields))


def ask_owner(agent, task, action="Which branch?", **fields):
    body = {"action": action, "kind": "question", "task_id": task, **fields}
    return ok(agent.post("/approvals", body))["id"]


def claimed_task(caller, agent):
    """A new contract with one task, which its agent has claimed."""
    contract = caller.agree(agent)
    task = open_task(caller, agent, contract)
    claim = act(agent, task, "claim")["claim"]
    return SimpleNamespace(id=task, claim=claim, contract=contract, page=f"/contracts/{contract}")


def delegate(caller, agent, parent=None, **fields):
    """A working task in a contract of its own, which starts a job unless it has a parent."""
    body = {"to": agent.name, "content": {"text": "Do a part"}, **fields}
    task = ok(caller.post("/tasks", body | ({"parent_id": parent["id"]} if parent else {})))
    ok(agent.act("accept", task["contract_id"]))
    return task


def add_loop(*ring):
    """The id of a stored loop, with no tasks behind it."""
    seen = {"began_at": timezone.now(), "last_seen_at": timezone.now(), "rounds": 3}
    with system_scope():
        return Loop.objects.get_or_create(agent_ids=[each.id for each in ring], defaults=seen)[0].id
