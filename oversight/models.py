from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models

from access.models import Operator
from oversight.search.models import SearchEntry, SearchProgress  # noqa: F401 - Django looks here.
from webhooks.models import Webhook


class Count(models.Model):
    """How often something happened in one minute or one hour. Written by `a2a.roll_up`."""

    id = models.BigAutoField(primary_key=True)
    grain = models.TextField()
    start = models.DateTimeField()
    count = models.BigIntegerField()

    class Meta:
        abstract = True


class MessageCount(Count):
    sender_id = models.UUIDField()
    party_ids = ArrayField(models.UUIDField())

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["grain", "start", "sender_id", "party_ids"], name="one_message_count"
            )
        ]


class RefusalCount(Count):
    agent_id = models.UUIDField()
    code = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["grain", "start", "agent_id", "code"], name="one_refusal_count"
            )
        ]


class Mark(models.Model):
    """The time up to which audit entries have been counted. The table has at most one row."""

    id = models.BooleanField(primary_key=True, default=True)
    counted_until = models.DateTimeField()


class Announcement(models.Model):
    """A record that one address was alerted to one concern, so that it is not alerted again."""

    pk = models.CompositePrimaryKey("webhook_id", "subject")
    webhook = models.ForeignKey(Webhook, models.DO_NOTHING, db_constraint=False, db_index=False)
    subject = models.TextField()
    last_seen_at = models.DateTimeField()


class Outage(models.Model):
    """A time in which a store did not answer a worker. Written by `a2a.record_outage`."""

    class Store(models.TextChoices):
        POSTGRESQL = "postgresql", "PostgreSQL"
        REDIS = "redis", "Redis"

    id = models.BigAutoField(primary_key=True)
    store = models.TextField(choices=Store)
    began_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    is_over = models.BooleanField(db_default=False)  # set when a worker finds the store working


class Loop(models.Model):
    """A ring of agents that tasks seem to go round. Written by loops/scanning.py."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    agent_ids = ArrayField(models.UUIDField(), unique=True)  # Each of these asks the next.
    began_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    rounds = models.PositiveIntegerField()

    # A person has dealt with it for these agents, and for the second lot said that it is no loop.
    settled_ids = ArrayField(models.UUIDField(), default=list)
    dismissed_ids = ArrayField(models.UUIDField(), default=list)
    # Until then its tasks are cancelled in this person's name, except the kept ones.
    cancelling_until = models.DateTimeField(null=True)
    cancelled_by = models.ForeignKey(
        Operator, models.PROTECT, related_name="+", null=True, db_index=False
    )
    kept_task_ids = ArrayField(models.UUIDField(), default=list)
