from django.db import models

from access.models import Agent


class Feed(models.Model):
    """The counter of one agent's events. Its row lock makes them commit in the order of `seq`."""

    agent = models.OneToOneField(Agent, models.DO_NOTHING, primary_key=True, db_constraint=False)
    last_seq = models.BigIntegerField()


class Event(models.Model):
    """Something that one agent must hear of. Written by `a2a.publish`, with the change itself."""

    pk = models.CompositePrimaryKey("agent_id", "seq")
    agent = models.ForeignKey(Agent, models.DO_NOTHING, db_constraint=False, db_index=False)
    seq = models.BigIntegerField()
    id = models.UUIDField()
    name = models.TextField()
    contract_id = models.UUIDField(null=True)
    data = models.JSONField()
    request_id = models.TextField(null=True)
    created_at = models.DateTimeField()
