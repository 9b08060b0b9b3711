"""The daily backup as a process of `up`. The service tests have its rules."""

import os

from tests.support.backups import PASSPHRASE
from tests.support.files import some_bytes, upload
from tests.support.instance import Instance, eventually, has_ended


def test_up_backs_up_catches_up_and_leaves_nothing_of_a_backup_that_is_cut_short(tmp_path, capfd):
    (away := tmp_path / "away").mkdir()
    settings = {
        "A2A_WEB_WORKERS": "1",
        "A2A_LOW_DISK_MEGABYTES": "0",
        "A2A_BACKUP_DAYS": "7",
        "A2A_BACKUP_URL": away.as_uri(),
        "A2A_BACKUP_PASSPHRASE": PASSPHRASE,
    }
    own = Instance(tmp_path / "data", settings)

    def status(column):
        return own.column(f"SELECT {column} FROM oversight_backupstatus")[0]

    def stuck_backup():
        eventually(lambda: list(away.glob("*.partial")))
        return own.running_child("a2a.server.backup_process")

    with own:
        eventually(lambda: status("last_good"))
        eventually(lambda: not own.running_child("a2a.server.backup_process"))
        upload(own.add_agent("alpha"), some_bytes())
        own.sql("UPDATE oversight_backupstatus SET taken_at = taken_at - interval '1 day'")
    good, (file,) = sorted(away.iterdir()), own.data.files.iterdir()
    file.unlink()
    os.mkfifo(file)  # A backup that gets to this file waits there for good.

    with own:
        stopped = stuck_backup()
    assert has_ended(stopped)
    assert sorted(away.iterdir()) == good

    with own:
        killed, worker = stuck_backup(), own.child("a2a.server.worker")
        worker.kill()
        eventually(lambda: own.running_child("a2a.server.worker") not in (None, worker))
        killed.kill()
        assert "ended by a signal" in eventually(lambda: status("problem"))
        assert sorted(away.iterdir()) == good
        eventually(lambda: "Warning: The daily backup" in capfd.readouterr().err)

    assert PASSPHRASE not in own.logs() + (own.folder / "secrets.json").read_text()
    unaided = Instance(own.folder, {"A2A_BACKUP_DAYS": ""})
    assert [away / each["name"] for each in unaided.json_of("backup", "--list")["data"]] == good


def test_another_place_needs_a_passphrase(tmp_path):
    settings = {"A2A_BACKUP_DAYS": "7", "A2A_BACKUP_URL": tmp_path.as_uri()}

    refused = Instance(tmp_path / "data", settings).server("up", "--port", "0")

    assert (refused.returncode, "needs A2A_BACKUP_PASSPHRASE" in refused.stderr) == (1, True)
