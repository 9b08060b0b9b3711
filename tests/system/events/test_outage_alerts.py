"""Alerts while a store is down and afterwards, on an instance whose stores are really stopped."""

import json
import signal
import subprocess
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

import pytest

from a2a.server import command_lines
from oversight.monitor import UNRECORDED_KEY
from tests.support.browser import PASSWORD, Browser
from tests.support.instance import SETTINGS, Instance, eventually, has_ended
from tests.support.receiver import Receiver

WORKER = "a2a.server.worker"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    settings = SETTINGS | {"A2A_WEB_WORKERS": "1", "A2A_ALERT_SECONDS": "2"}
    with Instance(tmp_path_factory.mktemp("outages"), settings) as running:
        running.server("operator", "add", "night", "--admin", "--password-stdin", stdin=PASSWORD)
        yield running


@pytest.fixture
def told(own):
    """Gives the texts of the alerts that a new address has had so far."""
    with Receiver() as receiver, Browser(own.url) as browser:
        browser.sign_in("night")
        browser.submit("/alerts", url=receiver.url)
        yield lambda: [a["text"] for each in receiver.received for a in each.json["data"]["alerts"]]
        # A monitor that has not looked since the outage would record it into the next test.
        wait_for_monitors(own, 1)
        own.sql("DELETE FROM webhooks_webhook")
        own.sql("DELETE FROM oversight_outage")


def wait_for_monitors(own, number):
    """A monitor needs this table for its alerts, after it has recorded the outages that it saw."""
    waiting = (
        "SELECT FROM pg_locks WHERE relation = 'oversight_announcement'::regclass AND NOT granted"
    )
    with own.connect("superuser") as database, database.transaction():
        database.execute("LOCK oversight_announcement")
        eventually(lambda: database.execute(waiting).rowcount == number)


def end(process, number=signal.SIGKILL):
    process.send_signal(number)
    eventually(lambda: has_ended(process))


@contextmanager
def no_restarts(own):
    own.pause_launcher()
    try:
        yield
    finally:
        own.pause_launcher(False)
        eventually(own.is_ready)


@contextmanager
def another_worker(own):
    environment = own.environment | {"C_FORCE_ROOT": "1"}
    with subprocess.Popen(command_lines.WORKER, env=environment, cwd=own.folder) as worker:
        try:
            yield
        finally:
            worker.kill()


def wait_for(told, words):
    return eventually(lambda: [text for text in told() if words in text])


def test_alerts_go_out_from_a_worker_that_starts_while_redis_is_down(own, told):
    with no_restarts(own):
        end(own.child(WORKER)), end(own.child("redis.sock"))
        with another_worker(own):
            wait_for(told, "Redis became unavailable at")
            own.output_of("freeze", "--reason", "with no Redis")
            wait_for(told, "turned the kill switch on: with no Redis")
            eventually(
                lambda: not own.sql("SELECT 1 FROM webhooks_delivery WHERE status = 'pending'")
            )

        # No worker runs for longer than it takes to call an outage over, and then one starts.
        own.sql("UPDATE oversight_outage SET last_seen_at = began_at")
        with another_worker(own):
            eventually(
                lambda: own.sql("SELECT 1 FROM oversight_outage WHERE last_seen_at > began_at")
            )
            assert own.column("SELECT is_over FROM oversight_outage") == [False]

    wait_for(told, "Redis was unavailable from")
    assert len(told()) == 3


@pytest.mark.parametrize("workers", ["two", "one that is killed"])
def test_an_outage_of_postgresql_is_told_once_with_its_times(own, told, workers):
    def seconds_noted():
        began, last_seen = json.loads(own.redis.get(UNRECORDED_KEY) or "[0, 0]")
        return last_seen - began

    with another_worker(own) if workers == "two" else nullcontext():
        wait_for_monitors(own, 2 if workers == "two" else 1)
        with no_restarts(own):
            before, worker = datetime.now(UTC), own.child(WORKER)
            end(own.child("postgres"), signal.SIGINT)
            eventually(lambda: seconds_noted() > 3)
            if workers != "two":
                end(worker)
            still_down = datetime.now(UTC)
        wait_for(told, "PostgreSQL")
        eventually(lambda: not own.redis.exists(UNRECORDED_KEY))

    (outage,) = own.sql("SELECT * FROM oversight_outage")
    assert before < outage["began_at"] < still_down
    (text,) = told()
    assert text.startswith(
        f"PostgreSQL was unavailable from {outage['began_at']:%Y-%m-%d %H:%M:%S}"
    )


def test_a_planned_stop_is_no_outage(own, told):
    own.stop()
    own.start()
    own.sql("INSERT INTO oversight_outage VALUES (DEFAULT, 'redis', now(), now())")

    # This one shows that the new worker has looked.
    wait_for(told, "Redis was unavailable")
    assert len(own.sql("SELECT * FROM oversight_outage")) == 1
