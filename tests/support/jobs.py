"""A job as the tests drive it over the signed API."""

from tests.support.peer import ok
from tests.support.tasks.api import Asked


def try_ask(caller, agent, parent=None, **fields):
    body = {"to": agent.name, "content": {"text": "hello"}, **fields}
    return caller.post("/tasks", body | ({"parent_id": parent.id} if parent else {}))


def start(instance, caller, agent, parent=None, *, is_held=False, **fields):
    """Open a task, and have its agent accept the contract if that is new."""
    task = ok(try_ask(caller, agent, parent, **fields))
    if task["state"] == "submitted" and not is_held:
        ok(agent.act("accept", task["contract_id"]))
    asked = Asked(instance, "signed", caller, agent, task["id"], task["contract_id"])
    asked.job = f"/jobs/{task['job_id']}"
    return asked


def delegate(parent, agent, **fields):
    return start(parent.instance, parent.agent, agent, parent, **fields)


def stored_states(*tasks):
    """Read the rows themselves, since a read through the API would apply what is due."""
    query = "SELECT state FROM contracts_task WHERE id = %s"
    return [task.instance.column(query, task.id)[0] for task in tasks]
