"""The tasks that A2A clients have given the caller."""

from typing import Any

from a2a.api import outputs, query
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http.replies import Reply
from contracts.models import TaskState
from contracts.tasks import snapshots


class TaskQuery(query.Listing):
    state = query.Choice([*TaskState.values, "all"], default=TaskState.WORKING.value)


class Tasks(Signed):
    @described("list_tasks", outputs.page_of(outputs.Task), query=TaskQuery)
    def get(self) -> Reply:
        """Tasks addressed to the caller, oldest first: by default, those that await its answer."""
        if self.query["state"] == "all":
            del self.query["state"]
        page = snapshots.of_agent(self.actor, **self.query)
        return self.reply({"data": [*map(_task, page.data)], **outputs.Paged.of(page)})


def _task(snapshot: snapshots.TaskSnapshot) -> dict[str, Any]:
    messages = snapshot.messages
    request = outputs.message(messages[-1], snapshot.turns_remaining) if messages else None
    return outputs.StoredTask.of(snapshot.task) | {"request": request}
