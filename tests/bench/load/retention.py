"""How purging and pruning grow with the rows, and what they cost those who send meanwhile."""

import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.bench import history
from tests.bench.load import fleet, wrk
from tests.support.instance import Instance, eventually
from tests.support.memory import peak_of
from tests.support.promises.trail import tamper

MESSAGES = 30_000  # and ten times as many
ROUNDS, SECONDS = 3, 4

# Each ended contract gets five tasks, each in a job of its own and with an approval.
_TASKS = """
CREATE TEMP TABLE planned AS
SELECT gen_random_uuid() AS id, gen_random_uuid() AS job, contract.id AS contract, party_ids,
       created_at, closed_at, turn
FROM contracts_contract contract, generate_series(1, 50, 10) turn WHERE closed_at IS NOT NULL;
INSERT INTO contracts_job (id, first_task_id, caller_id, created_at, expires_at, max_tasks, max_depth)
SELECT job, id, party_ids[1], created_at, closed_at, 100, 8 FROM planned;
INSERT INTO contracts_task (
    id, contract_id, conversation_id, caller_id, agent_id, created_at, expires_at, updated_at,
    job_id, lineage, state, first_turn, last_turn, progress_text
) SELECT id, contract, contract, party_ids[1], party_ids[2], created_at, closed_at, closed_at,
         job, ARRAY[job], 'completed', turn, turn + 1, 'Nearly there' FROM planned;
INSERT INTO contracts_approval (id, agent_id, action, details, task_id, created_at, expires_at, status)
SELECT gen_random_uuid(), party_ids[2], 'Go on?', '{}', id, created_at, closed_at, 'expired' FROM planned;
UPDATE oversight_searchprogress SET after = 0, until = 0;
ANALYZE;
"""
_CAUGHT_UP = """
SELECT 1 FROM oversight_searchprogress WHERE until >= (SELECT max(id) FROM audit_entry) AND (
    SELECT (statement::json -> 'unsealed' -> 0 ->> 0)::bigint FROM audit_seal ORDER BY number DESC LIMIT 1
) > until
"""


@contextmanager
def _with_a_past(messages):
    """An instance with a day's history that is indexed and sealed."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Instance(Path(folder), fleet.SETTINGS) as instance,
    ):
        history.add_agents(instance)
        # The past would count as backdated beside any seal that a worker has seen.
        worker = instance.child("a2a.server.worker")
        instance.pause_launcher()
        worker.kill()
        tamper(instance, "TRUNCATE audit_entry, audit_seal")
        instance.redis.flushall()
        history.add_messages(instance, messages, with_traces=True)
        instance.sql(_TASKS)
        instance.pause_launcher(False)
        eventually(lambda: instance.sql(_CAUGHT_UP), 3600)
        instance.sql("VACUUM ANALYZE")
        yield instance


def _commands(instance, before):
    export = instance.folder / f"{time.time_ns()}.jsonl"
    return {
        "purge": instance.command("purge", "--ended-before", before, "--yes", "--json"),
        "prune": instance.command(
            "audit", "prune", "--before", before, "-o", str(export), "--json"
        ),
    }


def _alone(messages):
    """Each command's seconds, less those of a run that finds nothing, and its peak memory."""
    with _with_a_past(messages) as instance:

        def measure(command):
            started = time.perf_counter()
            peak = peak_of(command, env=instance.environment)
            return time.perf_counter() - started, peak

        idle = {name: measure(each)[0] for name, each in _commands(instance, "1y").items()}
        full = {name: measure(each) for name, each in _commands(instance, "now").items()}
        open_turns = history.AGENTS * 50
        assert instance.column("SELECT count(*) FROM contracts_message") == [open_turns]
        assert (
            instance.column("SELECT count(*) FROM audit_entry")[0] < 2 * open_turns + messages / 25
        )
        assert instance.json_of("audit", "verify")["is_whole"]
        return {name: (seconds - idle[name], peak) for name, (seconds, peak) in full.items()}


def growth():
    small, large = _alone(MESSAGES), _alone(10 * MESSAGES)
    figures = {}
    for name in small:
        figures |= {
            f"{name}_messages_a_second": round(10 * MESSAGES / large[name][0]),
            f"{name}_time_for_10x": large[name][0] / small[name][0],
            f"{name}_peak_mb": large[name][1],
            f"{name}_memory_for_10x": large[name][1] / small[name][1],
        }
    return figures


def beside_sends():
    """Each round takes a third of the history. Sends saturate the instance for as long as it runs.

    They are compared with the slices just before and after, since a shared machine's speed drifts.
    """
    with _with_a_past(10 * MESSAGES) as instance:
        ours = fleet.Fleet(instance)
        ours.warm_up()
        quiet = [ours.send_for(SECONDS) for _ in range(2)]
        done, expected, longest = {}, {}, 0
        for number in range(1, ROUNDS + 1):
            for name, command in _commands(instance, f"{24 - 24 * number // ROUNDS}h").items():
                slices = _while_running(ours, command)
                quiet += [ours.send_for(SECONDS) for _ in range(2)]
                rate = sum(each.rate for each in quiet[-4:]) / 4
                done[name] = done.get(name, 0) + sum(each.done for each in slices)
                expected[name] = expected.get(name, 0) + rate * sum(e.seconds for e in slices)
                longest = max(longest, *(each.p99 for each in slices))
        return {
            "quiet_sends_a_second": round(wrk.middle(quiet)),
            **{f"sends_beside_{name}_vs_quiet": done[name] / expected[name] for name in done},
            "worst_p99_meanwhile_ms": longest * 1000,
        }


def _while_running(ours, command):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    slices = []
    with subprocess.Popen(command, env=ours.instance.environment, **options) as process:
        while process.poll() is None:
            slices.append(ours.send_for(SECONDS))
        result = json.loads(process.stdout.read())
    assert result.get("contracts") or result["entries"], result
    return slices
