"""A short drill, and the checker faced with faults that were planted for it."""

import copy
import json
import shutil
import subprocess
import sys

import httpx
import pytest
from django.conf import settings

from tests.drill import checker, faults, running, small_disk, wire
from tests.support.instance import Instance
from tests.support.receiver import Receiver

A_SEND = """(SELECT id FROM contracts_message WHERE turn_number = 1 AND task_id IS NULL
             ORDER BY created_at LIMIT 1)"""
ITS_CONTRACT = f"(SELECT contract_id FROM contracts_message WHERE id = {A_SEND})"
ITS_EVENT = f"data ->> 'message_id' = {A_SEND}::text"
ITS_ENTRY = f"details ->> 'message_id' = {A_SEND}::text"
SEND_AGAIN = f"""
    INSERT INTO contracts_message (id, contract_id, turn_number, sender_id, message_type, content,
                                   created_at, salt, content_digest, hash)
    SELECT gen_random_uuid(), contract_id, 9999, sender_id, message_type, {{}},
           created_at, salt, content_digest, hash FROM contracts_message WHERE id = {A_SEND}
"""
# This task had a question, so it has two requests and two leases.
A_TASK = """(SELECT task_id FROM contracts_message WHERE task_state = 'input_required'
             AND task_id IN (SELECT id FROM contracts_task WHERE state = 'completed')
             ORDER BY created_at LIMIT 1)"""
ITS_ANSWER = f"task_id = {A_TASK} AND task_state = 'completed'"
ITS_END_EVENTS = f"name = 'task.ended' AND data ->> 'task_id' = {A_TASK}::text"
ITS_ENTRIES = f"details ->> 'task_id' = {A_TASK}::text"
ITS_QUESTIONS_ENTRY = f"{ITS_ENTRIES} AND details ->> 'task_state' = 'input_required'"
A_FILES_MESSAGE = "(SELECT message_id FROM contracts_attachment ORDER BY message_id LIMIT 1)"
PLANTED = {
    "a send vanishes": (f"DELETE FROM contracts_message WHERE id = {A_SEND}", {"lost", "gaps"}),
    "a send is done twice": (SEND_AGAIN.format("content"), {"doubled"}),
    "a send that nobody made": (SEND_AGAIN.format("'{}'"), {"phantom"}),
    "content changes": (
        f"UPDATE contracts_message SET content = replace(content, 'text', 'test') WHERE id = {A_SEND}",
        {"lost", "broken_chains"},
    ),
    "a head changes": (
        f"UPDATE contracts_contract SET chain_head = terms_hash WHERE id = {ITS_CONTRACT}",
        {"broken_chains"},
    ),
    "an acceptance vanishes": (
        f"UPDATE contracts_participant SET status = 'pending' WHERE contract_id = {ITS_CONTRACT}",
        {"lost"},
    ),
    "a turn too many": (
        "ALTER TABLE contracts_contract DROP CONSTRAINT within_its_turns;"
        "UPDATE contracts_contract SET max_turns = current_turns - 1 WHERE current_turns > 1",
        {"past_limit"},
    ),
    "a send after the deadline": (
        f"UPDATE contracts_message SET created_at = now() + interval '2 days' WHERE id = {A_SEND}",
        {"past_limit"},
    ),
    "an ending that nobody hears of": (
        "UPDATE contracts_contract SET status = 'closed', closed_at = created_at"
        " WHERE status = 'active'; DELETE FROM webhooks_event WHERE name = 'contract.closed'",
        {"undelivered"},
    ),
    "a send after the end": (
        "UPDATE contracts_contract SET status = 'closed', closed_at = created_at"
        f" WHERE id = {ITS_CONTRACT}",
        {"past_limit"},
    ),
    "an event vanishes": (f"DELETE FROM webhooks_event WHERE {ITS_EVENT}", {"undelivered", "gaps"}),
    "an audit entry vanishes": (f"DELETE FROM audit_entry WHERE {ITS_ENTRY}", {"audit_faults"}),
    "a file loses its reference": (
        f"DELETE FROM contracts_attachment WHERE message_id = {A_FILES_MESSAGE}",
        {"missing_files"},
    ),
    "a message loses its files": (
        f"UPDATE contracts_message SET files = NULL WHERE id = {A_FILES_MESSAGE}",
        {"lost", "broken_chains"},
    ),
    "a redaction leaves the files": (
        "UPDATE contracts_message SET redacted_at = now(), content = '{}', salt = '', files = NULL"
        " WHERE files IS NOT NULL",
        {"stray_files"},
    ),
    "a task vanishes": (f"DELETE FROM contracts_task WHERE id = {A_TASK}", {"lost"}),
    "a task's request vanishes": (
        f"UPDATE contracts_message SET task_id = NULL WHERE id = {A_TASK}",
        {"lost"},
    ),
    "a task never ends": (
        f"UPDATE contracts_task SET state = 'working' WHERE id = {A_TASK}",
        {"task_endings"},
    ),
    "a task ends twice": (
        'UPDATE audit_entry SET details = details || \'{"task_state": "completed"}\''
        f" WHERE {ITS_QUESTIONS_ENTRY}",
        {"task_endings"},
    ),
    "a task's end is not announced": (
        f"DELETE FROM webhooks_event WHERE {ITS_END_EVENTS}",
        {"task_endings"},
    ),
    "an answer replies to an earlier request": (
        f"UPDATE contracts_message SET reply_to = task_id WHERE {ITS_ANSWER}",
        {"wrong_answers"},
    ),
    "an answer lands in another task": (
        f"UPDATE contracts_message SET task_id = gen_random_uuid() WHERE {ITS_ANSWER}",
        {"wrong_answers"},
    ),
    "a request is answered twice": (
        "UPDATE contracts_message SET reply_to = task_id, content = (SELECT min(content)"
        f" FROM contracts_message WHERE reply_to = {A_TASK}) WHERE {ITS_ANSWER}",
        {"doubled"},
    ),
    "a job takes a level too many": (
        "UPDATE contracts_task SET depth = 9 WHERE depth = 2",
        {"past_budget"},
    ),
    "a task runs on after its job's stop": (
        "UPDATE contracts_task SET state = 'working' WHERE depth > 1",
        {"after_stop"},
    ),
    "a task is answered after its job's stop": (
        "UPDATE contracts_task SET state = 'completed' WHERE end_reason = 'Its job was stopped'",
        {"after_stop"},
    ),
    "a message follows its job's stop": (
        "UPDATE contracts_job SET stopped_at = created_at WHERE stopped_at IS NOT NULL",
        {"after_stop"},
    ),
    "a task is granted while it is leased": (
        f"DELETE FROM audit_entry WHERE {ITS_QUESTIONS_ENTRY}",
        {"lease_overlaps"},
    ),
    "a lease is taken away before its time": (
        "UPDATE audit_entry SET action = 'task.lapsed',"
        f" details = details || jsonb_build_object('lease_expired_at', now()) WHERE {ITS_QUESTIONS_ENTRY}",
        {"lease_overlaps"},
    ),
}


def answered_after_a_question(history):
    return next(
        asked for asked in history.tasks if asked.script == "question" and asked.outcome["answer"]
    )


def tell_a_caller_another_end(history):
    answered_after_a_question(history).outcome["state"] = "failed"


def complete_a_task_that_had_to_fail(history):
    answered_after_a_question(history).script = "raise"


def give_a_caller_the_earlier_answer(history):
    asked = answered_after_a_question(history)
    asked.outcome["answer"]["content"]["answers"] = asked.requests[0]


def lease_a_task_to_two_responders(history):
    history.journal += [
        entry | {"claim": "another"} for entry in history.journal if entry["what"] == "leased"
    ]


def forget_a_task(history):
    history.tasks.remove(answered_after_a_question(history))


def verdicts(findings):
    return {verdict for verdict, lines in findings.items() if lines}


def test_nothing_is_lost_under_one_fault_of_each_kind():
    command = [sys.executable, "-m", "tests.drill", "--seed=1", "--writes=500"]
    done = subprocess.run(
        [*command, f"--faults={len(faults.KINDS)}", "--json"],
        cwd=settings.BASE_DIR,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert verdicts(report["findings"]) == set()
    assert report["writes"] >= 500
    assert report["events_read"] > report["deliveries"] > 0
    assert report["connections_cut"] > 0
    assert report["writes_answered_twice"] > 0
    assert report["tasks_completed"] > 0
    assert report["follow_ups"] > 0
    assert report["leases_lapsed"] > 0
    assert report["tasks_in_jobs"] > report["jobs_stopped"] > 0
    assert report["files_sent"] > report["redactions"] > 0
    assert report["uploads_abandoned"] > 0
    for child in ("web", "worker", "Redis", "PostgreSQL"):
        assert f"{child} stopped, and restarts" in done.stderr
    if report["skipped"]:
        pytest.skip(f"All else held, but the disk was not filled: {report['skipped']}")
    assert set(report["faults_by_kind"]) == set(faults.KINDS)
    assert "MB are free on the disk" in done.stderr


def test_a_seed_decides_the_faults():
    first, again, other = (faults.plan(seed, 1000, 20, faults.KINDS) for seed in (1, 1, 2))

    assert first == again != other
    assert sorted(fault.kind for fault in first) == sorted(faults.KINDS * 2)


def test_an_outage_does_not_use_up_the_cut_of_an_answer():
    def write(status, headers):
        server.behave = lambda handler: handler.wfile.write(b"HTTP/1.1 %d \r\n\r\n" % status)
        return httpx.post(relay.url, json={}, headers=headers, trust_env=False).status_code

    key = {"X-Idempotency-Key": "one"}
    with Receiver() as server, wire.Wire(server.port) as relay:
        relay.cut([wire.BEFORE_ANSWER])

        assert write(503, key) == 503
        assert write(200, {}) == 200
        with pytest.raises(httpx.RemoteProtocolError):
            write(201, key)
        assert write(201, key) == 201


def test_a_disk_that_is_not_the_drills_own_is_never_filled(tmp_path):
    # The folder does not exist, so that nothing could be filled even if the guard were gone.
    with pytest.raises(RuntimeError, match="not the drill's own"), small_disk.full(tmp_path / "no"):
        pass


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    """An instance and the history of a drill without faults, which the checker passes."""
    folder = tmp_path_factory.mktemp("calm")
    with Instance(folder, {**running.SETTINGS, "A2A_WEB_WORKERS": "1"}) as instance:
        history, _ = running.exercise(instance, seed=1, writes=100, faults=[])
        assert verdicts(running.judge(instance, history)) == set()
        yield instance, history


class TestTheChecker:
    @pytest.mark.parametrize("name", PLANTED)
    def test_it_catches_a_fault_in_the_database(self, calm, name):
        (instance, history), (statement, expected) = calm, PLANTED[name]

        with instance.connect("superuser") as database, database.transaction(force_rollback=True):
            database.execute(f"SET LOCAL session_replication_role = replica; {statement}")
            assert verdicts(checker.check(history, database, instance.data.files)) >= expected

    @pytest.mark.parametrize(
        ("where", "change", "expected"),
        [
            ("followed", lambda seen: seen[1:], "undelivered"),
            ("followed", lambda seen: seen + seen[:1], "doubled"),
            ("received", lambda got: [each for each in got if each != got[0]], "undelivered"),
            ("received", lambda got: [*got, (got[0][0], "another id")], "doubled"),
        ],
    )
    def test_it_catches_a_fault_at_a_reader_or_receiver(self, calm, where, change, expected):
        instance, history = calm[0], copy.deepcopy(calm[1])
        lists = getattr(history, where)
        busiest = max(lists, key=lambda agent_id: len(lists[agent_id]))
        lists[busiest] = change(lists[busiest])

        with instance.connect("superuser") as database:
            assert verdicts(checker.check(history, database, instance.data.files)) == {expected}

    @pytest.mark.parametrize(
        ("plant", "expected"),
        [
            (tell_a_caller_another_end, "task_endings"),
            (complete_a_task_that_had_to_fail, "task_endings"),
            (give_a_caller_the_earlier_answer, "wrong_answers"),
            (lease_a_task_to_two_responders, "lease_overlaps"),
            (forget_a_task, "phantom"),
        ],
    )
    def test_it_catches_a_fault_at_a_caller_or_responder(self, calm, plant, expected):
        instance, history = calm[0], copy.deepcopy(calm[1])
        plant(history)

        with instance.connect("superuser") as database:
            assert verdicts(checker.check(history, database, instance.data.files)) == {expected}

    @pytest.mark.parametrize(
        ("plant", "expected"),
        [
            (lambda file: file.unlink(), "missing_files"),
            (lambda file: file.write_bytes(file.read_bytes()[::-1]), "missing_files"),
            (lambda file: file.with_name(".half an upload").touch(), "stray_files"),
        ],
    )
    def test_it_catches_a_fault_in_the_store(self, calm, tmp_path, plant, expected):
        instance, history = calm
        folder = shutil.copytree(instance.data.files, tmp_path / "files")
        plant(max(folder.iterdir(), key=lambda file: file.stat().st_size))

        with instance.connect("superuser") as database:
            assert verdicts(checker.check(history, database, folder)) == {expected}

    def test_it_catches_an_edit_under_a_seal(self, calm):
        instance, history = calm
        instance.sql(
            "SET session_replication_role = replica;"
            f"UPDATE audit_entry SET actor_name = 'somebody' WHERE {ITS_ENTRY}"
        )
        try:
            assert verdicts(running.judge(instance, history)) == {"audit_faults"}
        finally:
            instance.sql(
                "SET session_replication_role = replica; UPDATE audit_entry SET actor_name ="
                f" (SELECT name FROM access_agent WHERE id = actor_id) WHERE {ITS_ENTRY}"
            )
