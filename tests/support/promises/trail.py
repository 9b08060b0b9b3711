"""Filling a trail, and changing it as only a superuser can."""

FILL = """
    SELECT count(a2a.audit(
        ('agent', 'alpha', gen_random_uuid(), '192.0.2.1', gen_random_uuid(), 'alpha-key')::a2a.actor,
        'message.sent', NULL, gen_random_uuid(), jsonb_build_object('turn', turn)
    )) FROM generate_series(1, %s) turn
"""


def tamper(instance, statements):
    """Triggers do not fire for a session that poses as a replica."""
    with instance.connect("superuser") as database:
        database.execute("SET session_replication_role = replica")
        database.execute(statements)
