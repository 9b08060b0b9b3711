"""A2A push notifications. Each address is a webhook of one task, and gets only its status."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from rest_framework.exceptions import ValidationError

from a2a_comms.protocol.a2a import legacy
from audit.actions import Action
from core import exact_json, locks
from core.actors import Actor
from core.refusals import Code, Refusal
from core.serializers import OPTIONAL, Flag, Text
from webhooks import subscriptions
from webhooks.models import Webhook
from webhooks.serializers import PublicUrlInput

EVENT = "task.status"  # This is the event of the deliveries that `a2a.push` writes.
MAX_PER_TASK = 5


class _HeaderText(Text):
    def __init__(self, pattern: str, rule: str) -> None:
        super().__init__(max_length=4096, **OPTIONAL)
        self._pattern, self._rule = pattern, rule

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data).strip()
        if not re.fullmatch(self._pattern, text):
            raise ValidationError(f"must be {self._rule}")
        return text


class ConfigInput(PublicUrlInput):
    id = Text(max_length=256, **OPTIONAL)
    is_legacy = Flag(**OPTIONAL)  # The receiver speaks A2A 0.3.
    token = _HeaderText("[ -~]+", "printable ASCII")
    scheme = _HeaderText("[A-Za-z0-9._-]+", "one word, such as Bearer")
    credentials = _HeaderText("[ -~]+", "printable ASCII")


_CONFIG = ConfigInput()
_SECRETS = ("token", "scheme", "credentials", "is_legacy")


class Config(NamedTuple):
    """A push config as its owner is shown it, which is without the credentials."""

    id: str
    task_id: UUID
    url: str
    token: str | None
    scheme: str | None


def state_name(state: str) -> str:
    """Return a task's state as the A2A protocol spells it."""
    return "TASK_STATE_CANCELED" if state == "cancelled" else f"TASK_STATE_{state.upper()}"


def of_task(task_id: UUID) -> QuerySet[Webhook]:
    return Webhook.objects.filter(task_id=task_id).order_by("created_at")


def put(actor: Actor, task_id: UUID, fields: Mapping[str, Any]) -> Webhook:
    """Add a config, or replace the one with this id (or else URL). Call inside `writing_as`."""
    values = _CONFIG.read(fields)
    if values.get("credentials") and not values.get("scheme"):
        raise Refusal(Code.VALIDATION_ERROR, "scheme is required with credentials.")
    same = {"config_id": values["id"]} if values.get("id") else {"url": values["url"]}
    webhook = locks.row(of_task(task_id).filter(**same))
    if webhook is None:
        if of_task(task_id).count() >= MAX_PER_TASK:
            message = f"A task has at most {MAX_PER_TASK} push configs. Delete one first."
            raise Refusal(Code.VALIDATION_ERROR, message)
        webhook = Webhook(caller_id=actor.own_id, task_id=task_id, events=[])
        webhook.config_id = values.get("id") or str(webhook.id)
    webhook.url, webhook.is_active, webhook.paused_until = values["url"], True, None
    webhook.set_by = [actor.key_id] if actor.key_id else []
    secrets = exact_json.dumps({name: values.get(name) for name in _SECRETS})
    webhook.encrypted_secret = subscriptions.encrypt(webhook, secrets.decode())
    webhook.save()
    subscriptions.record(actor, Action.WEBHOOK_SET, webhook)
    return webhook


def shown(task_id: UUID, webhook: Webhook) -> Config:
    secrets = json.loads(subscriptions.decrypt(webhook.id, webhook.encrypted_secret))
    config_id = webhook.config_id or ""
    return Config(config_id, task_id, webhook.url, secrets["token"], secrets["scheme"])


def notification(
    payload: Mapping[str, Any], webhook_id: UUID, encrypted_secret: str
) -> tuple[dict[str, str], bytes]:
    """Return a push's headers and body. Like a webhook's event, it holds no message content."""
    secrets = json.loads(subscriptions.decrypt(webhook_id, encrypted_secret))
    headers = {"Content-Type": "application/a2a+json", "User-Agent": "a2a-comms"}
    if secrets["credentials"]:
        headers["Authorization"] = f"{secrets['scheme']} {secrets['credentials']}"
    if secrets["token"]:
        headers["X-A2A-Notification-Token"] = secrets["token"]
    facts = payload["data"]
    status = {"state": state_name(facts["state"]), "timestamp": payload["timestamp"]}
    if secrets.get("is_legacy"):  # In A2A 0.3, a push is a task.
        task = {"id": facts["task_id"], "contextId": payload["contract_id"], "status": status}
        headers["Content-Type"] = "application/json"
        return headers, exact_json.dumps(legacy.write_task(task))
    update = {"taskId": facts["task_id"], "contextId": payload["contract_id"], "status": status}
    return headers, exact_json.dumps({"statusUpdate": update})
