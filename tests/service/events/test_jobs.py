"""A background job that fails leaves the others to run."""

from unittest.mock import patch

from a2a import tasks
from access import idempotency
from contracts import kill_switch
from core import db
from core.scopes import system_scope


def failing_statement(*_):
    with system_scope():
        db.call("no_such_function")


def test_the_sweep_goes_on_after_a_job_that_fails(instance, caplog, alpha, beta):
    instance.make_overdue(alpha.agree(beta))

    with patch.object(kill_switch, "close_contracts", failing_statement):
        tasks.sweep()

    assert instance.event_names(beta)[-1] == "contract.expired"
    assert "no_such_function" in caplog.text


def test_pruning_goes_on_after_a_job_that_fails(instance, caplog, alpha, beta):
    alpha.propose(beta)
    instance.sql("UPDATE webhooks_event SET created_at = '2020-01-01' WHERE agent_id = %s", beta.id)

    with patch.object(idempotency, "prune", failing_statement):
        tasks.prune()

    assert instance.events(beta) == []
    assert "Pruning access.idempotency failed" in caplog.text
