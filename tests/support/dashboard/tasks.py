"""Tasks and questions for the dashboard to show, made through the signed API."""

from types import SimpleNamespace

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
