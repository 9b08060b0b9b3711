from contextlib import closing

from django.db import connection

from access.write_gate import writing_as
from tests.support.instance import eventually
from tests.support.peer import ok
from webhooks import subscriptions

HOOK = "/agents/me/webhook"
SECRET = "a secret of my own é"


def deliveries(agent, query=""):
    return ok(agent.get(f"{HOOK}/deliveries?{query}"))["data"]


def after_attempt(agent, count=1):
    """The agent's newest delivery, once it has had this many attempts."""
    return eventually(
        lambda: next((d for d in deliveries(agent)[:1] if len(d["attempts"]) >= count), None)
    )


def make_due(instance, agent):
    instance.sql(
        "UPDATE webhooks_delivery SET next_attempt_at = now() WHERE agent_id = %s AND status = 'pending'",
        agent.id,
    )
    instance.sql("UPDATE webhooks_webhook SET paused_until = NULL WHERE agent_id = %s", agent.id)
    instance.redis.publish(f"a2a:feed:{agent.id}", "")


def switch_off(shell, agent, webhook):
    """As a revocation does."""
    with writing_as(shell):
        locked = subscriptions.lock(shell, agent.name, webhook)
        subscriptions.switch_off(shell, locked, "Its key was revoked.")


def with_own_connection(function, *arguments):
    with closing(connection):
        return function(*arguments)
