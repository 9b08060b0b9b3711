"""When a daily backup is taken, what is kept, and who hears of a failure."""

import os
import shutil
import signal
import time
from base64 import b64encode
from datetime import timedelta
from itertools import chain, repeat
from types import SimpleNamespace
from unittest.mock import Mock, patch
from uuid import uuid4

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from django.utils import timezone

from a2a.server import drafts
from a2a.server.backups import daily, file_format, places, schedule, space
from a2a.server.commands import backups as commands
from a2a.server.doctor import records
from a2a.server.doctor.findings import CheckFailed
from core.actors import SYSTEM, Actor, Kind
from core.refusals import SetupError
from oversight import backups, concerns, gauges, monitor
from tests.support.backups import PASSPHRASE
from tests.support.files import some_bytes, stored_copy, upload
from tests.support.instance import eventually
from tests.support.peer import ok

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture(autouse=True)
def folder(instance, settings, monkeypatch):
    """The data folder's backups, which are on for this test alone."""
    settings.A2A_BACKUP_DAYS, settings.A2A_LOW_DISK_MEGABYTES = 7, 0
    # The real cost of a key would be most of each test's time.
    monkeypatch.setattr(file_format, "Scrypt", lambda salt, **o: Scrypt(salt, **o | {"n": 2}))
    instance.data.backups.mkdir(mode=0o700, exist_ok=True)
    yield instance.data.backups
    backups.forget()
    shutil.rmtree(instance.data.backups)


@pytest.fixture
def away(settings, tmp_path):
    settings.A2A_BACKUP_URL, settings.A2A_BACKUP_FOLDER = tmp_path.as_uri(), tmp_path
    settings.A2A_BACKUP_PASSPHRASE = PASSPHRASE
    return tmp_path


@pytest.fixture
def clock():
    """Setting `now` moves the wall clock, which starts at noon."""
    state = SimpleNamespace(now=timezone.now().replace(hour=12))
    with patch.object(timezone, "now", lambda: state.now):
        yield state


def take(passphrase="", with_files=False):
    return daily.take(SYSTEM, passphrase, with_files=with_files)


def names(folder):
    return {each.name for each in folder.iterdir()}


def told(*, is_admin=True):
    actor = Actor(Kind.OPERATOR, "somebody", uuid4(), is_admin=is_admin)
    return [each.text for each in concerns.stored(actor) if each.kind == "backup"]


def plant(folder, name, days_ago=0):
    (folder / name).write_text("old")
    os.utime(folder / name, (then := (timezone.now() - days_ago * DAY).timestamp(), then))
    return name


def run(command, *arguments, typed=None):
    with patch.object(signal, "signal"):  # A command must not take over this process's signals.
        return CliRunner().invoke(command, arguments, input=typed, catch_exceptions=False)


def test_a_week_is_kept_and_those_from_before_a_migration_age_out_with_them(folder, clock):
    first = take().name
    plant(folder, "before-migration-0001.a2abackup")
    own = plant(folder, "monday.a2abackup")
    clock.now += 6 * DAY
    second = take().name
    assert len(names(folder)) == 4

    clock.now += DAY - HOUR
    third = take().name

    assert names(folder) == {own, second, third}
    assert first not in (second, third)
    assert (backups.status().kept, told()) == (2, [])
    assert f"{third} is whole" in run(commands.restore, "--daily", "--check").output


def test_one_that_does_not_read_back_is_dropped_and_the_last_good_one_stays(folder, clock):
    take()
    clock.now += DAY
    good = take().name
    clock.now += 30 * DAY

    with patch.object(file_format.Writer, "finish"), pytest.raises(SetupError, match="cut short"):
        take()

    assert names(folder) == {good}
    assert "When it is read back" in told()[0]
    assert (take().name,) == (*names(folder),)
    assert told() == []


def test_one_that_lacks_a_file_does_not_replace_the_last_good_one(instance, folder, clock, alpha):
    upload(alpha, data := some_bytes())
    good = take().name
    stored_copy(instance, alpha, data).write_bytes(data[::-1])
    clock.now += 30 * DAY

    lacking = take(with_files=True).name

    stored_copy(instance, alpha, data).write_bytes(data)
    assert names(folder) == {good, lacking}
    assert "The backup lacks" in told()[0]


@pytest.mark.parametrize("checks_with_room", [0, 2], ids=["before", "while writing"])
def test_it_is_skipped_rather_than_fill_the_disk(folder, alpha, beta, checks_with_room):
    contract = alpha.agree(beta)
    for _ in range(8):  # These fill several blocks, so the disk runs out amid the rows.
        ok(alpha.send(contract, {"text": b64encode(some_bytes(30_000)).decode()}))
    full = repeat(space.MARGIN_MEGABYTES * 10**6)
    free = Mock(side_effect=chain([2**60] * checks_with_room, full))

    with patch.object(space, "free_bytes", free), pytest.raises(SetupError, match="was skipped"):
        take()

    assert names(folder) == set()
    assert "must leave 100 MB free" in told()[0]


def test_a_failure_reaches_admins_the_doctor_and_the_metrics(settings, away):
    settings.A2A_BACKUP_FOLDER = away / "not mounted"

    with pytest.raises(SetupError, match="No such file"):
        take(PASSPHRASE)

    assert names(away) == set()
    assert "not mounted" in told()[0]
    assert told(is_admin=False) == []
    assert gauges.read().has_backup_trouble
    with pytest.raises(CheckFailed, match="not mounted"):
        records.backup()


def test_a_store_that_forbids_deleting_still_gets_backups(away, clock):
    take(PASSPHRASE)
    clock.now += DAY
    take(PASSPHRASE)
    clock.now += 30 * DAY

    with patch.object(places.Folder, "delete", side_effect=SetupError("It is locked.")):
        take(PASSPHRASE)

    assert len(names(away)) == 3
    assert told() == ["Expired backups are not deleted. It is locked."]


def test_another_instances_backups_are_neither_deleted_nor_restored_by_chance(away, folder):
    theirs = plant(away, "daily-2020-01-01T000000Z-00000000.a2abackup")
    plant(folder, "daily-2020-01-01T000000Z-11111111.a2abackup", days_ago=7)

    ours = take(PASSPHRASE).name

    assert (names(away), names(folder)) == ({theirs, ours}, set())
    with pytest.raises(SetupError, match="several instances"):
        run(commands.restore, "--daily", "--check")
    with pytest.raises(SetupError, match="no daily backup 'other'"):
        run(commands.restore, "--daily", "other", "--check")
    assert "is whole" in run(commands.restore, "--daily", ours, "--check").output


def test_a_wrong_passphrase_in_the_setting_is_named(away):
    take("another passphrase")

    with pytest.raises(SetupError, match="A2A_BACKUP_PASSPHRASE is wrong"):
        run(commands.restore, "--daily", "--check")


def test_a_typed_passphrase_must_open_the_last_backup_unless_that_is_damaged(settings, away, clock):
    def back_up(typed):
        clock.now += HOUR
        run(commands.backup, "--daily", "--without-files", "--passphrase-stdin", typed=typed)

    settings.A2A_BACKUP_PASSPHRASE = ""
    back_up(PASSPHRASE)

    with pytest.raises(SetupError, match="does not open the last daily backup"):
        back_up(f"{PASSPHRASE}?")

    assert (len(names(away)), told()) == (1, [])
    back_up(PASSPHRASE)
    plant(away, max(names(away)))
    back_up(f"{PASSPHRASE}?")
    assert len(names(away)) == 3


def test_a_crashs_draft_is_removed_but_not_one_that_is_being_written(folder):
    plant(folder, "daily-2020-01-01T000000Z-00000000.a2abackup.x.partial")

    with drafts.becoming(running := folder / places.name_for("11111111", timezone.now())):
        taken = take().name

    assert names(folder) == {running.name, taken}


def test_it_is_stale_after_two_days_unless_the_machine_is_catching_up(clock):
    take()
    clock.now += 2 * DAY - HOUR
    assert told() == []
    clock.now += DAY + HOUR
    assert told() == ["No daily backup has been taken for 3 days."]

    schedule.Schedule(Mock())
    assert told() == []
    clock.now += 2 * HOUR
    schedule.Schedule(Mock())  # A restart gives no more time.
    assert len(told()) == 1


def test_alerts_wait_after_the_machine_has_slept():
    watching = monitor.Monitor()
    later = SimpleNamespace(time=lambda: time.time() + 86_400, monotonic=time.monotonic)

    with patch.object(monitor, "time", later), patch.object(monitor, "alerts") as alerts:
        watching._check()
        assert not alerts.queue_new.called
        later.monotonic = lambda: time.monotonic() + monitor.WAKING_SECONDS
        watching._check()
        assert alerts.queue_new.called


class Launcher:
    """Stands for `up`. Its backups run in this process, or else end with `code`."""

    def __init__(self):
        self.code, self.started = 0, 0
        self.restart()

    def restart(self):
        self._schedule = schedule.Schedule(self)

    def start(self, child):
        self.started += 1
        if self.code == 0:
            take()
        child.process = Mock(poll=lambda: self.code)

    def forget(self, child):
        pass

    def backs_up(self):
        before = self.started
        for _ in range(4):
            self._schedule.step()
        return self.started - before


def test_one_is_taken_each_day_across_restarts_sleep_and_a_clock_that_was_wrong(clock):
    up = Launcher()
    assert up.backs_up() == 0
    for passed, is_restarted, expected in [
        (HOUR / 2, True, 0),
        (HOUR / 2, True, 1),
        (HOUR, True, 0),
        (18 * HOUR, True, 1),
        (HOUR, False, 0),
        (3 * DAY, False, 1),
        (-400 * DAY, False, 1),
    ]:
        clock.now += passed
        if is_restarted:
            up.restart()
        assert up.backs_up() == expected, passed


def test_a_failed_one_is_tried_again_after_an_hour(clock, away):
    up = Launcher()
    up.code = -9
    assert up.backs_up() == 1
    assert "ended by a signal" in eventually(told)[0]

    up.code, clock.now = 0, clock.now + HOUR
    assert (up.backs_up(), told()) == (1, [])


def test_leaving_another_place_is_told_once_and_a_backup_follows_at_once(settings, away, capsys):
    assert Launcher().backs_up() == 1
    settings.A2A_BACKUP_URL, settings.A2A_BACKUP_FOLDER = "", None

    assert [Launcher().backs_up() for _ in range(2)] == [1, 0]
    assert capsys.readouterr().err.count(f"no longer to {away}.") == 1


def test_when_they_are_off_none_is_taken_and_none_deleted(settings, folder):
    last = take().name
    old = plant(folder, "before-migration-0001.a2abackup", days_ago=30)
    settings.A2A_BACKUP_DAYS = 0

    assert Launcher().backs_up() == 0
    assert (names(folder), backups.status()) == ({last, old}, None)
