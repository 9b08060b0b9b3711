"""What keeps an instance in good order: its logs, its disk, its key, and the doctor."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.support.bridge.caller import Caller
from tests.support.instance import Instance, eventually
from tests.support.peer import http, ok
from tests.support.receiver import Receiver

SETTINGS = {
    "A2A_WEB_WORKERS": "1",
    "A2A_LOG_MEGABYTES": "1",
    "A2A_LOW_DISK_MEGABYTES": "0",
    "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1",
    "A2A_SWEEP_SECONDS": "86400",
}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("upkeep"), SETTINGS) as running:
        running.wait_for_first_sweep()
        yield running


def examine(folder, **settings):
    """The doctor's exit code, and by their names the checks that did not pass."""
    done = Instance(folder, SETTINGS | settings).server("doctor", "--json")
    report = json.loads(done.stdout)
    assert report["ok"] == (done.returncode == 0)
    troubles = {each["check"]: each for each in report["checks"] if each["result"] != "ok"}
    assert all(each["fix"] for each in troubles.values() if each["result"] != "skipped")
    return done.returncode, troubles


def having(result, troubles):
    return {name for name, each in troubles.items() if each["result"] == result}


def test_a_full_log_is_set_aside_and_its_process_writes_on(own):
    log = own.data.logs / "web.log"
    with log.open("a") as file:
        file.write("an old line\n" * 100_000)

    eventually(log.with_suffix(".log.1").exists)
    request_id = http.get(f"{own.url}/api/v1/contracts").headers["X-Request-Id"]

    eventually(lambda: request_id in log.read_text())
    assert log.stat().st_size < 10_000
    assert log.with_suffix(".log.1").read_text().count("an old line") == 100_000


def test_the_doctor_passes_a_new_instance_with_advice(own):
    exit_code, troubles = examine(own.folder)

    assert exit_code == 0
    assert set(troubles) == having("warning", troubles) == {"admin", "backup", "audit trail"}


def test_the_doctor_finds_each_fault_and_names_its_fix(own):
    alpha, beta = own.add_agent("first"), own.add_agent("second")
    own.sql(
        "UPDATE contracts_contract SET expires_at = now() - interval '2 days' WHERE id = %s",
        alpha.propose(beta),
    )
    own.sql("ALTER ROLE a2a_server SET synchronous_commit = off")
    own.sql("ALTER TABLE contracts_message NO FORCE ROW LEVEL SECURITY")
    own.redis.config_set("maxmemory", "1gb", "maxmemory-policy", "allkeys-lru")
    (own.folder / "secrets.json").chmod(0o644)
    try:
        exit_code, troubles = examine(
            own.folder, A2A_ENCRYPTION_KEYS="k" * 32, A2A_LOW_DISK_MEGABYTES=str(2**31 - 1)
        )
    finally:
        own.sql("ALTER ROLE a2a_server RESET synchronous_commit")
        (own.folder / "secrets.json").chmod(0o600)

    assert exit_code == 1
    assert having("failed", troubles) == {
        "durability",
        "isolation",
        "redis",
        "encryption key",
        "worker",
    }
    assert having("warning", troubles) >= {"data folder", "disk"}
    own.sql(troubles["isolation"]["fix"].partition(": ")[2])
    assert "isolation" not in examine(own.folder)[1]


def test_the_doctor_reports_what_keeps_it_from_looking_further(tmp_path):
    _, no_instance = examine(tmp_path / "none")
    _, bad_setting = examine(tmp_path / "none", A2A_WEB_WORKERS="many")

    assert having("failed", no_instance) == {"data folder"}
    assert "postgresql" in having("skipped", no_instance)
    assert "A2A_WEB_WORKERS" in bad_setting["settings"]["detail"]
    assert not (tmp_path / "none").exists()


def test_no_key_is_issued_under_an_encryption_key_that_is_being_replaced(own):
    own.add_agent("late")
    (in_use,) = own.column("SELECT fingerprint FROM access_encryptionkey")

    with ThreadPoolExecutor() as threads, own.connect("superuser") as rotating:
        with rotating.transaction():
            rotating.execute("UPDATE access_encryptionkey SET fingerprint = 'a new one'")
            issuing = threads.submit(own.server, "key", "issue", "late")
            eventually(lambda: own.waiting_for_locks() or issuing.done())
        refusal = issuing.result().stderr
    own.sql("UPDATE access_encryptionkey SET fingerprint = %s", in_use)

    assert "another key" in refusal


def test_rotating_the_encryption_key_leaves_no_secret_under_the_old_one(own):
    alpha, port = own.add_agent("alpha"), urlsplit(own.url).port
    with Receiver() as receiver:
        ok(alpha.post("/agents/me/webhook", {"url": receiver.url}, key="k"))
        caller = Caller(alpha, own.add_agent("asked"))
        push = {"taskId": caller.ask()["id"], "id": "p", "url": receiver.url, "token": "s3cret"}
        caller.result("CreateTaskPushNotificationConfig", **push)
    own.output_of("audit", "verify")
    old_key = own.data.secrets()["encryption_keys"]
    (old_fingerprint,) = own.column("SELECT fingerprint FROM access_encryptionkey")
    from_environment = Instance(own.folder, {"A2A_ENCRYPTION_KEYS": old_key})

    assert "Stop it first" in own.server("encryption-key", "rotate").stderr
    assert "NEW,OLD" in from_environment.server("encryption-key", "rotate").stderr
    own.stop()
    assert "postgresql" in having("failed", examine(own.folder)[1])
    own.output_of("encryption-key", "rotate")
    own.start(port)

    assert old_key not in (own.folder / "secrets.json").read_text()
    for table in own.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        stale = f"SELECT 1 FROM {table} each WHERE each::text LIKE %s"
        assert not own.sql(stale, f"%v1:{old_fingerprint}:%"), table
    assert ok(alpha.get("/me"))["name"] == "alpha"
    assert caller.result("GetTaskPushNotificationConfig", **push) == push
    assert len(own.audit("action", "encryption_key.rotated")) == 1
    own.output_of("audit", "verify")
