"""One drill from start to verdict: load, faults, a time to catch up, and the check."""

import time
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

import psycopg

from core.refusals import SetupError
from tests.drill import checker
from tests.drill.faults import Saboteur
from tests.drill.files import UNUSED_SECONDS
from tests.drill.load import Load
from tests.drill.responders import LEASE_SECONDS
from tests.drill.waiting import Stall, wait_for
from tests.drill.wire import Wire
from tests.support import instance as instances
from tests.support.receiver import Receiver

UNLIMITED = (
    "A2A_REQUESTS_PER_MINUTE",
    "A2A_PROPOSALS_PER_HOUR",
    "A2A_MESSAGES_PER_HOUR",
    "A2A_MAX_CONTRACTS",
)
SETTINGS = {name: instances.SETTINGS[name] for name in UNLIMITED} | {
    "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1",
    "A2A_WEB_WORKERS": "2",
    "A2A_LOW_DISK_MEGABYTES": "10",
    "A2A_LEASE_SECONDS": str(LEASE_SECONDS),
    # These only shorten the wait at the end.
    "A2A_UNUSED_FILE_SECONDS": str(UNUSED_SECONDS),
    "A2A_WEBHOOK_SECONDS": "5",
    "A2A_SWEEP_SECONDS": "2",
    "A2A_SEAL_SECONDS": "2",
}
_OUTSTANDING = """
    SELECT (SELECT count(*) FROM webhooks_delivery WHERE status = 'pending') AS deliveries,
           (SELECT count(*) FROM contracts_contract
            WHERE closed_at IS NULL AND expires_at < now() + interval '1 minute') AS expiries,
           (SELECT count(*) FROM contracts_file
            WHERE kept_until IS NOT NULL) AS files,
           (SELECT count(*) FROM contracts_attachment WHERE message_id IS NULL) AS attachments,
           (SELECT count(*) FROM contracts_cancellation WHERE NOT is_finished) AS cancellations,
           (SELECT coalesce(sum(last_seq), 0) FROM webhooks_feed) AS events
"""
# An `end` that leaves a later request is recorded as a release too, and is left out.
_TASK_ACTIONS = """
    SELECT action FROM audit_entry WHERE action LIKE 'task.%' AND NOT details ? 'settled_turn'
"""


def exercise(instance, seed, writes, faults, disk=None, tell=lambda line: None):
    """Gives the agents' history, and figures on what it went through."""
    with Receiver() as receiver, Wire(urlsplit(instance.url).port) as wire:
        load = Load(instance, wire.url, receiver, seed)
        saboteur, struck = Saboteur(instance, wire, load.responders, disk), Counter()
        started = time.monotonic()

        def note(what):
            tell(f"{time.monotonic() - started:6.0f} s {load.acknowledged:8,} writes  {what}")

        load.start()
        try:
            with load.responders as responders:
                for fault in faults:
                    wait_for(
                        instance, "writes", lambda goal=fault.after_writes: goal - load.acknowledged
                    )
                    note(fault.kind)
                    saboteur.strike(fault)
                    struck[fault.kind] += 1
                goal = max(writes, load.acknowledged + 1)
                wait_for(instance, "writes", lambda: goal - load.acknowledged)
                load.stop_conversations()
                wait_for(instance, "kinds of task", lambda: load.askers.scripts_to_come)
                wait_for(instance, "strikes at responders", lambda: responders.strikes_to_come)
                wait_for(instance, "answers", lambda: not load.stop_writing())
            note("catching up")
            wait_for(
                instance, "background steps", lambda: _backlog(instance, load.history), pause=0.5
            )
        except Stall as stall:
            load.history.surprises.append(str(stall))
        history = load.finish()

    received = [each for got in history.received.values() for each in got]
    return history, {
        "seconds": round(time.monotonic() - started),
        "writes": load.acknowledged,
        "refused_writes": sum(write.refused for write in history.writes),
        "contracts": sum(write.kind == "propose" for write in history.writes),
        **_task_figures(instance, history),
        "jobs": len(history.jobs),
        "jobs_stopped": sum(job.states_at_stop is not None for job in history.jobs),
        "tasks_in_jobs": sum(len(job.task_ids) for job in history.jobs),
        "refusals_in_jobs": sum(job.refusals for job in history.jobs),
        "files_sent": sum(len(w.answer.get("files", ())) for w in history.writes if w.answer),
        "redactions": sum(write.is_redacted for write in history.writes),
        "uploads_abandoned": history.abandoned_uploads,
        "events_read": sum(map(len, history.followed.values())),
        "deliveries": len(set(received)),
        "deliveries_repeated": len(received) - len(set(received)),
        "connections_cut": wire.cut_so_far,
        "writes_answered_twice": wire.repeats_answered,
        "faults": struck.total(),
        "faults_by_kind": dict(sorted(struck.items())),
    }


def judge(instance, history):
    try:
        with instance.connect("superuser") as database:
            findings = checker.check(history, database, instance.data.files)
    except psycopg.OperationalError:
        raise SetupError(f"The instance did not survive: {'; '.join(history.surprises)}.") from None
    findings["audit_faults"] += checker.check_seals(instance)
    return findings


def _task_figures(instance, history):
    states = Counter(asked.outcome["state"] for asked in history.tasks if asked.outcome)
    actions = Counter()
    with suppress(psycopg.OperationalError):  # `judge` reports an instance that is down.
        actions.update(instance.column(_TASK_ACTIONS))
    return {
        "tasks": len(history.tasks),
        **{f"tasks_{state}": states[state] for state in ("completed", "failed", "cancelled")},
        "follow_ups": sum(len(asked.requests[1:]) for asked in history.tasks),
        "leases": actions["task.claimed"],
        "leases_lapsed": actions["task.lapsed"],
        "leases_released": actions["task.released"],
    }


def _backlog(instance, history):
    with suppress(psycopg.OperationalError):
        (left,) = instance.sql(_OUTSTANDING)
        unread = left.pop("events") - sum(map(len, history.followed.values()))
        return sum(left.values()) + abs(unread)
    return float("inf")
