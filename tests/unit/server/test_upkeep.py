"""The upkeep of an instance's logs and disk."""

from a2a.server.embedded import log_rotation
from oversight import disk


def test_three_older_logs_are_kept(tmp_path):
    for text in ("first", "second", "third", "fourth", "new"):
        (tmp_path / "web.log").write_text(text)
        log_rotation.rotate(tmp_path, largest_bytes=4)

    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {
        "web.log": "new",
        "web.log.1": "fourth",
        "web.log.2": "third",
        "web.log.3": "second",
    }


def test_free_space_is_told_only_when_it_is_low(settings):
    settings.A2A_LOW_DISK_MEGABYTES = 0
    assert disk.free_megabytes_if_low() is None
    settings.A2A_LOW_DISK_MEGABYTES = 2**31 - 1
    assert disk.free_megabytes_if_low() > 0
