from django.contrib.postgres.fields import ArrayField
from django.db import models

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
