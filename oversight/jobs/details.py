"""One job as a person reads it."""

from dataclasses import dataclass
from uuid import UUID

from django.utils import timezone

from contracts import approvals
from contracts.jobs import trees
from contracts.jobs.trees import Node, Tree
from contracts.models import Contract
from core.actors import Actor
from core.scopes import acting_as
from oversight.jobs import listings
from oversight.jobs.outlines import FAILED_STATES, Outline, Outliner


@dataclass(frozen=True, slots=True)
class JobDetails:
    tree: Tree
    title: str  # This is that of the contract of the highest task that the reader may see.
    outline: Outline
    failed_count: int
    spent_node: Node | None  # The budget was spent at this task, if the reader may see it.
    approval_ids: dict[UUID, UUID]  # By its task, this is what waits for the reader's answer.

    @property
    def offers_stop(self) -> bool:
        """A finished job needs no stop, except that one settles the concern about its budget."""
        is_wanted = self.tree.state == "running" or listings.is_newly_spent(self.tree.job)
        return self.tree.is_first_caller and is_wanted


def get(actor: Actor, job_id: UUID, chosen_id: UUID | None, first_id: UUID | None) -> JobDetails:
    """Outline a job with the chosen task among its lines, or in order from `first_id` on."""
    tree = trees.get(actor, job_id)
    asked: dict[UUID, UUID] = {}
    with acting_as(actor):
        title = Contract.objects.values_list("title", flat=True).get(
            id=tree.nodes[0].task.contract_id
        )
        if waiting := [each.task.id for each in tree.nodes if each.task.awaits_owner]:
            pending = approvals.pending().filter(task__in=waiting).order_by("-created_at")
            asked = dict(pending.values_list("task_id", "id"))
    outliner, spent_id = Outliner(tree.nodes, timezone.now()), tree.job.spent_task_id
    return JobDetails(
        tree,
        title,
        outliner.in_order(first_id) if first_id else outliner.notable([chosen_id, spent_id]),
        sum(each.task.state in FAILED_STATES for each in tree.nodes),
        next((each for each in tree.nodes if each.task.id == spent_id), None),
        asked,
    )
