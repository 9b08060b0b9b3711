"""The tasks that A2A clients have given the caller."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter

from a2a.api import query, shapes
from a2a.api.endpoints import Signed
from a2a.api.openapi import LISTING, described
from contracts.models import TaskState
from contracts.tasks import snapshots

ALL = "all"
_STATES = [*TaskState.values, ALL]


class Tasks(Signed):
    @described(
        "list_tasks",
        shapes.TaskPage,
        parameters=(*LISTING, OpenApiParameter("state", str, enum=_STATES)),
    )
    def get(self) -> Any:
        """Tasks addressed to the caller, oldest first: by default, those that await its answer."""
        state = query.choice(self.http, "state", _STATES) or TaskState.WORKING
        page = snapshots.of_agent(
            self.actor,
            query.paging(self.http),
            state="" if state == ALL else state,
            id_prefix=query.id_prefix(self.http),
        )
        return {"data": [_task(story) for story in page.data], **shapes.Paged.of(page)}


def _task(story: snapshots.TaskSnapshot) -> dict[str, Any]:
    shown = shapes.message(story.messages[-1], story.turns_remaining) if story.messages else None
    return shapes.StoredTask.of(story.task) | {"request": shown}
