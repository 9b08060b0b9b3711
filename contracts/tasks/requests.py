"""A request, which opens a task or follows one up, and how the signed API's body gives one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from django.conf import settings
from rest_framework import serializers

from access import agents
from access.names import normalize
from contracts import budgets, terms
from contracts.messages import drafts
from contracts.tasks import queries
from core import db
from core.actors import SYSTEM, Actor
from core.refusals import Code, Refusal, quoted
from core.serializers import OPTIONAL, Id, Object, Positive, Text

BRIDGE = "bridge"


class Addressee(NamedTuple):
    id: UUID
    name: str


_addressees: dict[str, Addressee] = {}


@dataclass(frozen=True, slots=True)
class Request:
    to: Addressee
    content: Any
    files: Sequence[Mapping[str, Any]] = ()
    extras: Mapping[str, Any] | None = None
    contract_id: UUID | None = None
    task_id: UUID | None = None
    terms: Mapping[str, Any] = field(default_factory=dict)  # They are for an implied contract.
    expires_in_seconds: float | None = None
    parent_id: UUID | None = None
    budget: budgets.Budget = budgets.DEFAULT  # It counts only if the request starts a job.
    id: UUID = field(default_factory=uuid4)
    # Only the bridge sets these four. `message_id` is the caller's own id for the message.
    via: str | None = None
    message_id: str | None = None
    metadata: Mapping[str, Any] | None = None
    push_config: Mapping[str, Any] | None = None

    @property
    def payload(self) -> dict[str, Any]:
        """Return what it carries, as the body of a send."""
        return {"content": self.content, "files": list(self.files), "extras": self.extras}


class ImpliedTermsInput(terms.TermsInput):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        """Return the terms as they were given, since the proposal reads them again."""
        given = Object().to_internal_value(data)
        self.refuse_typos(given)
        super().to_internal_value(given)
        known = given.keys() & self.fields.keys()
        return {name: given[name] for name in known if given[name] is not None}


class TaskInput(drafts.Payload, budgets.WithBudget):
    to = Text(help_text="The agent's name. A follow-up has task_id in its place.", **OPTIONAL)
    task_id = Id(**OPTIONAL)
    contract_id = Id(help_text="Without it, a contract is proposed.", **OPTIONAL)
    contract = ImpliedTermsInput(help_text="The terms of that proposal.", **OPTIONAL)
    expires_in_seconds = Positive(
        settings.A2A_MAX_CONTRACT_HOURS * 3600,
        help_text="The task fails then, or with its contract if that ends first.",
        **OPTIONAL,
    )
    parent_id = Id(help_text="A task that you were asked. This one joins its job.", **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in attrs.items() if value is not None}
        if not given.keys() & {"to", "task_id"}:
            raise serializers.ValidationError({"to": ["is required, or task_id for a follow-up"]})
        for name, other in _CONFLICTS:
            if name in given and other in given:
                raise serializers.ValidationError({name: [f"cannot be given with {other}"]})
        return given


_CONFLICTS = [
    ("contract", "contract_id"),
    ("contract", "task_id"),
    ("expires_in_seconds", "task_id"),
    ("parent_id", "task_id"),
    ("budget", "task_id"),
    ("budget", "parent_id"),
]
_TASK_INPUT = TaskInput()


async def addressee(name: str) -> Addressee | None:
    """Find an agent by name. An agent keeps its name for good, so the cache cannot go stale."""
    if (name := normalize(name)) not in _addressees:
        try:
            agent = await db.in_thread(None, agents.get, SYSTEM, name)
        except Refusal:
            return None
        _addressees[name] = Addressee(agent.id, agent.name)
    return _addressees[name]


async def read(actor: Actor, fields: Mapping[str, Any]) -> Request:
    """Read the body of `POST /tasks`."""
    values = _TASK_INPUT.read(fields)
    if "to" not in values:
        agent = (await queries.get(actor, values["task_id"])).agent
        to: Addressee | None = Addressee(agent.id, agent.name)
    else:
        to = await addressee(values["to"])
    if to is None:
        raise Refusal(Code.INVALID_INVITEES, f"There is no agent named {quoted(values['to'])}.")
    return Request(
        to=to,
        content=values.get("content"),
        files=values.get("files", ()),
        extras=values.get("extras"),
        contract_id=values.get("contract_id"),
        task_id=values.get("task_id"),
        terms=values.get("contract", {}),
        expires_in_seconds=values.get("expires_in_seconds"),
        parent_id=values.get("parent_id"),
        budget=budgets.Budget(**values.get("budget", {})),
    )
