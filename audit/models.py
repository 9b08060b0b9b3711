from django.db import models
from django.db.models import Q

NOT_A_SEND = ~Q(action="message.sent")


class Entry(models.Model):
    """One action or refusal. Written by `a2a.audit`; nothing can change or remove it."""

    id = models.BigAutoField(primary_key=True)
    at = models.DateTimeField()
    action = models.TextField()
    actor_kind = models.TextField()
    actor_name = models.TextField()
    actor_id = models.UUIDField(null=True)
    key_id = models.TextField(null=True)
    address = models.GenericIPAddressField(null=True)
    request_id = models.TextField(null=True)
    # Plain ids and not foreign keys: the trail stands below what it describes.
    agent_id = models.UUIDField(null=True)
    contract_id = models.UUIDField(null=True)
    details = models.JSONField()

    class Meta:
        indexes = [
            models.Index(fields=["at"], name="audit_by_time"),
            models.Index(fields=["agent_id", "at"], name="audit_by_agent"),
            models.Index(fields=["contract_id", "at"], name="audit_by_contract"),
            models.Index(fields=["actor_name", "at"], name="audit_by_actor"),
            models.Index(fields=["address", "at"], name="audit_by_address"),
            models.Index(fields=["request_id"], name="audit_by_request"),
            # Most entries are sends. They are quickly found without these two, and so spared them.
            models.Index(fields=["action", "at"], condition=NOT_A_SEND, name="audit_by_action"),
            models.Index(fields=["contract_id", "id"], condition=NOT_A_SEND, name="audit_timeline"),
        ]


class Tally(models.Model):
    """How often one subject met one refusal in one minute. The sweep turns it into an entry."""

    pk = models.CompositePrimaryKey("minute", "subject", "code")
    minute = models.DateTimeField()
    subject = models.TextField()
    code = models.TextField()
    agent_id = models.UUIDField(null=True)
    count = models.BigIntegerField()
