"""Files in a real S3 server, for two web nodes: that of `up`, and one with a pod's settings."""

import json
from contextlib import suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.support.backups import PASSPHRASE, succeeds, with_passphrase
from tests.support.databases import database_alone, rows_of
from tests.support.files import digest, download, send_file, some_bytes, try_upload, upload
from tests.support.instance import SETTINGS, Instance, eventually
from tests.support.memory import growth_of
from tests.support.peer import API, code, http, ok
from tests.system.deploy import files
from tests.system.deploy.processes import Processes
from tests.system.deploy.s3_server import BUCKET, PREFIX, SECRET, S3Server

SMALL = {**SETTINGS, "A2A_WEB_WORKERS": "1", "A2A_SWEEP_SECONDS": "1"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    with Processes(folder) as processes:
        s3 = S3Server(processes)
        with Instance(folder / "data", SMALL | {"A2A_FILES_URL": s3.url}) as up:
            pod = start_pod(processes, up, "pod", A2A_FILES_URL=s3.url)
            s3.start()
            shell = Instance(up.folder)  # Its commands are not given the setting.
            yield SimpleNamespace(**locals())


def start_pod(processes, up, name, **secret):
    """Start a lone web node, with a temporary folder that stands for its volume."""
    secret |= {
        "DATABASE_URL": up.data.database_url("server"),
        "REDIS_URL": up.data.redis_url,
        "A2A_ENCRYPTION_KEYS": up.data.secrets()["encryption_keys"],
        "A2A_SECRET_KEY": up.data.secrets()["secret_key"],
    }
    (volume := processes.folder / name).mkdir()
    port = processes.port()
    variables = files.pod_environment("web", {"a2a-comms": secret}) | SMALL
    variables |= {"TMPDIR": str(volume), "PATH": up.environment["PATH"]}
    processes.start(name, up.command("web", "--port", str(port)), env=variables)

    def is_ready():
        with suppress(httpx.TransportError):
            return http.get(f"http://127.0.0.1:{port}{API}/ready").is_success

    processes.wait_for(name, is_ready)
    return SimpleNamespace(url=f"http://127.0.0.1:{port}", volume=volume)


@pytest.fixture(scope="module")
def agents(site):
    """The first calls the pod, and the second calls the node of `up`."""
    return site.up.add_agent("alpha").at(site.pod), site.up.add_agent("beta")


@pytest.fixture
def contract(agents):
    return agents[0].agree(agents[1])


def name_of(site, data):
    (id,) = site.up.column("SELECT id FROM contracts_file WHERE sha256 = %s", digest(data))
    return id.hex


def findings(instance):
    checks = json.loads(instance.server("doctor", "--json").stdout)["checks"]
    return [each for each in checks if each["check"] in ("file store", "files")]


@pytest.mark.parametrize("size", [0, 300_000])
def test_what_one_node_takes_the_other_serves(site, agents, contract, size):
    (alpha, beta), data = agents, some_bytes(size)

    send_file(alpha, contract, data)

    stored = site.s3.client.get_object(Bucket=BUCKET, Key=f"{PREFIX}/{name_of(site, data)}")
    assert stored["Body"].read() == download(beta, contract, data).content == data
    assert not list(site.up.data.files.glob("*"))
    if size:
        for asked, part in [("200000-", data[200_000:]), ("5-9", data[5:10]), ("-3", data[-3:])]:
            answer = download(beta, contract, data, Range=f"bytes={asked}")
            assert (answer.status_code, answer.content) == (206, part)


def test_bytes_with_another_digest_never_reach_the_bucket(site, agents):
    before = site.s3.names()

    refused = try_upload(agents[0], some_bytes(), named=digest(b"other"))

    assert code(refused) == (400, "DIGEST_MISMATCH")
    assert (site.s3.names(), list(site.pod.volume.iterdir())) == (before, [])


def test_a_command_redacts_in_the_bucket_that_up_was_given(site, agents, contract):
    message = send_file(agents[0], contract, data := some_bytes())
    name, worker = name_of(site, data), site.up.child("a2a.server.worker")

    worker.suspend()  # So that the command itself must delete it.
    try:
        site.shell.output_of("message", "redact", message["id"], "--reason", "A secret")
        assert name not in site.s3.names()
    finally:
        worker.resume()


def test_the_sweep_deletes_an_upload_that_nothing_names(site, agents):
    upload(agents[0], data := some_bytes())
    name = name_of(site, data)
    assert name in site.s3.names()

    site.up.sql("UPDATE contracts_file SET kept_until = now() WHERE id = %s", name)

    eventually(lambda: name not in site.s3.names())


@pytest.mark.parametrize("length", [10, 1000], ids=["truncated", "changed"])
def test_uploading_a_file_again_mends_a_damaged_object(site, agents, contract, length):
    (alpha, beta), data = agents, some_bytes(1000)
    send_file(alpha, contract, data)
    name = name_of(site, data)
    site.s3.client.put_object(Bucket=BUCKET, Key=f"{PREFIX}/{name}", Body=some_bytes(length))
    if length < len(data):
        for start in (0, 5, 500):
            assert "is damaged" in download(beta, contract, data, Range=f"bytes={start}-").text
        assert name in findings(site.shell)[1]["detail"]

    upload(alpha, data)

    assert download(beta, contract, data).content == data
    eventually(lambda: name not in site.s3.names())
    assert findings(site.shell)[1]["result"] == "ok"


def test_an_outage_refuses_only_files_and_loses_nothing(site, agents, contract):
    (alpha, beta), (kept, secret, new) = agents, (some_bytes() for _ in range(3))
    _, message = (send_file(alpha, contract, data) for data in (kept, secret))
    name = name_of(site, secret)

    site.s3.kill()
    try:
        refused = [try_upload(alpha, new), download(beta, contract, kept)]
        ok(alpha.send(contract))
        site.shell.output_of("message", "redact", message["id"], "--reason", "A secret")
        store, _ = findings(site.shell)
        assert site.up.is_ready()
    finally:
        site.s3.start()

    for answer in refused:
        assert (*code(answer), answer.json()["part"]) == (503, "UNAVAILABLE", "files")
        assert "Retry-After" in answer.headers
    assert store["result"] == "failed"
    assert site.s3.address in store["detail"]
    assert SECRET not in str(store) + site.up.logs() + site.processes.log("pod")
    send_file(alpha, contract, new)
    assert [download(beta, contract, data).content for data in (kept, new)] == [kept, new]
    eventually(lambda: name not in site.s3.names())
    assert [each["result"] for each in findings(site.shell)] == ["ok", "ok"]


def test_a_key_that_the_store_refuses_fails_the_doctors_check(site):
    wrong = Instance(site.up.folder, {"A2A_FILES_URL": site.s3.url.replace("secret", "guess")})

    assert [each["result"] for each in findings(wrong)] == ["failed", "skipped"]
    assert wrong.server("file", "prune").returncode == 3


def test_a_lone_node_without_the_setting_refuses_files_and_names_it(site, agents, contract):
    lone = start_pod(site.processes, site.up, "lone")
    alpha, data = agents[0].at(lone), some_bytes()
    send_file(agents[0], contract, data)

    for refused in (try_upload(alpha, some_bytes()), download(alpha, contract, data)):
        assert code(refused) == (413, "FILE_LIMIT")
        assert "A2A_FILES_URL" in refused.json()["error"]
    ok(alpha.send(contract))
    site.processes.stop("lone")


def test_a_backup_says_what_it_leaves_out_and_a_restore_deletes_nothing(
    site, agents, contract, tmp_path
):
    send_file(agents[0], contract, some_bytes())
    taken = succeeds(with_passphrase(site.shell, "backup", tmp_path / "backup"))
    send_file(agents[0], contract, some_bytes())
    before = site.s3.names()
    trial = Instance(tmp_path / "trial", {"A2A_FILES_URL": site.s3.url})

    restored = succeeds(with_passphrase(trial, "restore", tmp_path / "backup", "--replace"))

    assert f"in the bucket {BUCKET}" in " ".join(taken.stderr.split())
    assert "leaves out" in restored.stderr
    assert site.s3.names() == before


def test_a_backup_of_a_folder_can_be_restored_into_a_bucket(site, tmp_path):
    data = some_bytes(200_000)
    with Instance(tmp_path / "original", SMALL) as original:
        upload(original.add_agent("alpha"), data)
        succeeds(with_passphrase(original, "backup", tmp_path / "backup"))
    (file,) = original.data.files.iterdir()
    moved = Instance(tmp_path / "moved", {"A2A_FILES_URL": f"{site.s3.url}-moved"})

    succeeds(with_passphrase(moved, "restore", tmp_path / "backup"))

    stored = site.s3.client.get_object(Bucket=BUCKET, Key=f"{PREFIX}-moved/{file.name}")
    assert stored["Body"].read() == data


def test_daily_backups_share_the_bucket_age_out_and_outlive_the_machine(site, agents, tmp_path):
    away = {"A2A_BACKUP_URL": site.s3.url, "A2A_BACKUP_PASSPHRASE": PASSPHRASE}
    shell = Instance(site.up.folder, away | {"A2A_BACKUP_DAYS": "7"})
    shell.output_of("backup", "--daily")
    (first,) = (name for name in site.s3.names() if name.startswith("daily-"))
    expired = f"daily-2020{first[10:]}"
    site.s3.client.put_object(Bucket=BUCKET, Key=f"{PREFIX}/{expired}", Body=b"old")
    late = site.up.add_agent("late")

    mistyped = shell.server("backup", "--daily", "--passphrase-stdin", stdin=f"{PASSPHRASE}?")
    assert "does not open the last daily backup" in mistyped.stderr
    shell.output_of("backup", "--daily")
    shell.output_of("file", "prune", "--yes")

    names = {name for name in site.s3.names() if name.startswith("daily-")}
    assert (len(names), first in names, expired in names) == (2, True, False)
    assert findings(site.shell)[1]["result"] == "ok"
    elsewhere = Instance(tmp_path / "new", away | {"A2A_FILES_URL": site.s3.url})
    elsewhere.output_of("restore", "--daily")
    with database_alone(elsewhere) as url:
        assert rows_of(url, "SELECT name FROM access_agent WHERE id = %s", late.id) == [("late",)]
        assert rows_of(url, "SELECT * FROM oversight_backupstatus") == []

    shell.environment["A2A_BACKUP_URL"] = site.s3.url.replace("secret", "guess")
    refused = shell.server("backup", "--daily")
    said = refused.stderr + str(site.up.sql("DELETE FROM oversight_backupstatus RETURNING *"))
    assert (refused.returncode, said.count("The daily backup failed")) == (1, 2)
    assert "guess" not in said


def test_a_nodes_memory_stays_flat_for_the_largest_file(site, agents, contract):
    alpha, node = agents[0], psutil.Process(site.processes.running["pod"].pid)

    def there_and_back(data):
        send_file(alpha, contract, data)
        assert digest(download(alpha, contract, data).content) == digest(data)

    there_and_back(some_bytes())
    with growth_of([node, *node.children(recursive=True)]) as growth:
        there_and_back(some_bytes(2**20) * 100)

    assert growth.megabytes < 30
