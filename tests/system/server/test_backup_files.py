"""Agents' files in a backup, and what the doctor finds in their store."""

import gzip
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.conf import settings

from a2a.server.backups import file_format, reader
from core.refusals import SetupError
from tests.support import databases
from tests.support.backups import PASSPHRASE, succeeds, with_passphrase
from tests.support.files import digest, download, send_file, some_bytes, upload
from tests.support.instance import SETTINGS, Instance, eventually
from tests.support.memory import peak_of
from tests.support.programs.releases import later_release

SMALL = {**SETTINGS, "A2A_WEB_WORKERS": "1", "A2A_SWEEP_SECONDS": "1"}
COPY_WAITS = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ^@ 'COPY'"


def contents(folder):
    return sorted(file.read_bytes() for file in folder.glob("*"))


def path_of(data, folder):
    return next(file for file in folder.iterdir() if file.read_bytes() == data)


def finding(instance, check):
    checks = json.loads(instance.server("doctor", "--json").stdout)["checks"]
    return next(each for each in checks if each["check"] == check)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A backup during which one file was redacted, one was swept and one was sent."""
    folder = tmp_path_factory.mktemp("saved")
    file = folder / "monday.a2abackup"
    kept, redacted, unused, late = (some_bytes(size) for size in (200_000, 70_000, 10, 20))
    with Instance(folder / "data", SMALL) as original:
        alpha, beta = original.add_agent("alpha"), original.add_agent("beta")
        contract = alpha.agree(beta)
        *_, message = (send_file(alpha, contract, data) for data in (kept, b"", redacted))
        upload(beta, unused)

        with ThreadPoolExecutor() as threads, original.connect("superuser") as blocking:
            with blocking.transaction():
                blocking.execute("LOCK access_team")
                taking = threads.submit(with_passphrase, original, "backup", file)
                eventually(lambda: original.sql(COPY_WAITS) or taking.done())
                original.output_of("message", "redact", message["id"], "--reason", "A secret")
                original.sql("UPDATE contracts_file SET kept_until = now() WHERE size = 10")
                removed = "SELECT count(*) FROM contracts_file WHERE state = 'removed'"
                eventually(lambda: original.column(removed) == [2])
                send_file(alpha, contract, late)
            taken = succeeds(taking.result())
        eventually(lambda: contents(original.data.files) == sorted([kept, b"", late]))
        in_backup = sorted([kept, b"", redacted, unused])
        yield SimpleNamespace(**locals())


def test_a_restore_brings_back_the_files_of_the_snapshot_and_no_others(saved, tmp_path):
    restored = Instance(tmp_path / "data", SMALL)

    done = succeeds(with_passphrase(restored, "restore", saved.file))

    assert "4 files" in saved.taken.stdout
    assert "4 files" in done.stdout
    assert contents(restored.data.files) == saved.in_backup
    assert {each.stat().st_mode & 0o077 for each in restored.data.files.iterdir()} == {0}
    with restored:
        for data in (saved.kept, b"", saved.redacted):
            assert download(saved.beta.at(restored), saved.contract, data).content == data
        send_file(saved.alpha.at(restored), saved.contract, some_bytes())
    path_of(saved.kept, restored.data.files).write_bytes(b"damaged")
    path_of(saved.redacted, restored.data.files).unlink()

    succeeds(with_passphrase(restored, "restore", saved.file, "--replace"))

    assert contents(restored.data.files) == saved.in_backup


def test_a_restore_that_is_refused_or_fails_leaves_the_folder_as_it_was(saved, tmp_path):
    folder = tmp_path / "shared"
    folder.mkdir()
    (folder / uuid4().hex).write_bytes(b"another instance's")
    (folder / "notes.txt").write_bytes(b"the operator's")
    before = contents(folder)
    with databases.empty_database(saved.original) as urls:
        outside = {
            "DATABASE_URL": urls.owner,
            "REDIS_URL": f"{saved.original.data.redis_url}?db=2",
            "A2A_ENCRYPTION_KEYS": "k" * 32,
        }

        def restore(*options, **more):
            node = Instance(tmp_path / "data", outside | {"A2A_FILES_URL": folder.as_uri()} | more)
            return with_passphrase(node, "restore", saved.file, *options)

        assert "Set A2A_FILES_URL" in restore(A2A_FILES_URL="").stderr
        assert "has 1 file that the backup does not name" in restore().stderr
        assert "Redis" in restore("--replace", REDIS_URL=f"unix://{tmp_path}/none").stderr
        assert (contents(folder), databases.every_row(urls.superuser)) == (before, set())

        succeeds(restore("--replace"))

    assert contents(folder) == sorted([*saved.in_backup, b"the operator's"])


def test_the_manuals_script_writes_the_files_out(saved, tmp_path):
    guide = (settings.BASE_DIR / "docs/guides/backups.md").read_text()
    command = [sys.executable, "-c", re.search(r"```python\n(.*?)```", guide, re.S)[1], saved.file]

    succeeds(subprocess.run(command, input=PASSPHRASE.encode(), capture_output=True, cwd=tmp_path))

    assert contents(tmp_path) == saved.in_backup


@pytest.mark.parametrize(
    ("name", "data", "verdict"),
    [
        (uuid4().hex, b"other", "does not match its digest"),
        (uuid4().hex, b"byte", "does not match its digest"),
        ("../secrets.json", b"bytes", "what it holds is not a backup"),
    ],
    ids=["other bytes", "too few bytes", "a path"],
)
def test_a_file_that_is_not_what_it_claims_spoils_the_backup(tmp_path, name, data, verdict):
    manifest = file_format.Manifest("", "", [], [], {}, {}, files=1)
    header = file_format.FileHeader(name, digest(b"bytes"), 5)
    with (tmp_path / "made").open("wb") as file:
        writer = file_format.Writer(file, PASSPHRASE)
        writer.write(gzip.compress(manifest.line() + header.line() + data))
        writer.finish()

    with (
        pytest.raises(SetupError, match=verdict),
        reader.open_backup(tmp_path / "made", lambda: PASSPHRASE),
    ):
        pass


def test_a_backup_says_which_files_it_lacks_and_keeps_the_rest(saved, tmp_path):
    original, path = saved.original, path_of(saved.kept, saved.original.data.files)
    path.write_bytes(saved.kept[::-1])
    try:
        damaged = with_passphrase(original, "backup", tmp_path / "damaged")
    finally:
        path.write_bytes(saved.kept)
    bare = succeeds(with_passphrase(original, "backup", tmp_path / "bare", "--without-files"))
    checked = succeeds(with_passphrase(original, "restore", tmp_path / "damaged", "--check"))

    assert damaged.returncode == 1
    assert "lacks 1 file" in damaged.stderr
    assert path.name in damaged.stderr
    assert "2 files" in checked.stdout
    assert "leaves out 1 file" in checked.stderr
    assert "leaves out 3 files" in bare.stderr
    assert (tmp_path / "bare").stat().st_size < len(saved.kept)


def test_the_doctor_finds_missing_and_stray_files(saved, tmp_path):
    original, path = saved.original, path_of(saved.kept, saved.original.data.files)
    stray, before = path.with_name(uuid4().hex), contents(original.data.files)
    path.rename(stray)
    missing = finding(original, "files")
    path.write_bytes(saved.kept)
    (tmp_path / "no folder").touch()
    misled = Instance(original.folder, {"A2A_FILES_URL": (tmp_path / "no folder").as_uri()})

    assert missing["result"] == "failed"
    assert path.name in missing["detail"]
    assert saved.alpha.messages(saved.contract)[0]["id"] in missing["fix"]
    assert "file prune" in finding(original, "files")["fix"]
    assert original.output_of("file", "prune") == f"{stray.name}\n"
    assert original.output_of("file", "prune", "--yes") == f"{stray.name}\n"
    assert finding(misled, "file store")["result"] == "failed"
    assert finding(original, "files")["result"] == "ok"
    assert contents(original.data.files) == before


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"cut")])
def test_the_doctor_fails_for_a_damaged_file_until_it_is_uploaded_again(saved, damage):
    damage(path := path_of(saved.kept, saved.original.data.files))
    damaged = finding(saved.original, "files")

    upload(saved.alpha, saved.kept)
    eventually(lambda: not path.exists())

    assert (damaged["result"], path.name in damaged["detail"]) == ("failed", True)
    assert finding(saved.original, "files")["result"] == "ok"


def test_a_backups_memory_does_not_grow_with_a_file(saved, tmp_path):
    """Deriving the key takes 128 MiB, which would hide a smaller file."""
    original, empty = saved.original, path_of(b"", saved.original.data.files)
    change = "UPDATE contracts_file SET size = %s, sha256 = %s WHERE id = %s"

    def peaks(name):
        commands = [["backup", tmp_path / name], ["restore", tmp_path / name, "--check"]]
        options = {"env": original.environment, "input": PASSPHRASE}
        return [
            peak_of(original.command(*each, "--passphrase-stdin"), **options) for each in commands
        ]

    small = peaks("small")
    with empty.open("wb") as file:
        file.truncate(size := 250_000_000)
    original.sql(change, size, digest(bytes(size)), empty.name)
    try:
        large = peaks("large")
        assert (tmp_path / "large").stat().st_size > size
    finally:
        empty.write_bytes(b"")
        original.sql(change, 0, digest(b""), empty.name)
        (tmp_path / "large").unlink(missing_ok=True)

    assert max(after - before for before, after in zip(small, large, strict=True)) < 30


def test_the_backup_before_a_migration_has_the_files_if_there_is_room(saved, tmp_path):
    """This stops the instance, so it comes last."""
    this, before = saved.original, contents(saved.original.data.files)
    later = Instance(this.folder, SMALL | later_release(tmp_path / "later"))
    this.stop()

    succeeds(later.server("migrate"))
    (automatic,) = this.data.backups.iterdir()
    path_of(saved.kept, this.data.files).unlink()
    succeeds(this.server("restore", str(automatic), "--replace"))
    assert contents(this.data.files) == before

    with databases.database_alone(this) as url:
        databases.rows_of(url, "UPDATE contracts_file SET size = 2 ^ 60 WHERE size = 20")
    assert "leaves out the files" in succeeds(later.server("migrate")).stderr
    assert "leaves out 3 files" in this.server("restore", str(automatic), "--replace").stderr
    assert contents(this.data.files) == before
