"""Takes snapshots of watched files."""

import json
import os
import stat
import time
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple

from a2a_comms.guard.policy.places import drop_in_files

ABSENT, NOT_A_FILE = "absent", "not a file"
_MAX_KEPT = 2**20
_REHASH_SECONDS = 60
# File times are coarse, so a file changed this recently may change again with the same time.
_SETTLING_SECONDS = 2
# Only these settings are watched, since a host rewrites the others and may keep its keys there.
_ABOUT_HOOKS = ("hooks", "disableAllHooks", "allowManagedHooksOnly", "plugins")
_MANAGED_TOO = ("disableSkillShellExecution", "permissions")
_REDIRECTING = {"A2A_GUARD_URL", "A2A_GUARD_POLICY", "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE"}
_REDIRECTING |= {"LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES"}


class Snapshot(NamedTuple):
    #: The SHA-256 of the content, or else a phrase that says why there is none.
    digest: str
    #: The path's target, if it is a symbolic link.
    link: str = ""
    #: This is None if the content is not kept, as for a large file.
    content: bytes | None = b""


class SnapshotCache:
    """A cache that reads a file again when its inode has changed, and every minute in any case."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, float, Snapshot]] = {}

    def of(self, path: Path, *, hooks_only: bool) -> Snapshot:
        now = time.time()
        try:
            found = path.stat()
            # Unlike the time of modification, the time of change cannot be set back.
            mark: object = (found.st_dev, found.st_ino, found.st_ctime_ns, path.lstat().st_ino)
            has_settled = now - found.st_ctime > _SETTLING_SECONDS
            # A folder's inode does not show a change to a file in it.
            has_settled = has_settled and not stat.S_ISDIR(found.st_mode)
        except OSError:
            mark, has_settled = None, False
        known = self._known.get(path)
        if known and known[0] == mark and 0 <= now - known[1] < _REHASH_SECONDS:
            return known[2]
        snapshot = take(path, hooks_only=hooks_only)
        if has_settled:
            self._known[path] = mark, now, snapshot
        return snapshot


def take(path: Path, *, hooks_only: bool = False) -> Snapshot:
    link = os.path.realpath(path) if os.path.islink(path) else ""  # noqa: PTH114 (never raises)
    if hooks_only and os.path.isdir(path):  # noqa: PTH112 (never raises)
        return _of_drop_ins(path, link)
    try:
        # O_NONBLOCK keeps a pipe that was put in the file's place from blocking for ever.
        with open(path, "rb", opener=lambda name, how: os.open(name, how | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return Snapshot(NOT_A_FILE, link)
            content = file.read(_MAX_KEPT + 1)
            if len(content) > _MAX_KEPT:
                file.seek(0)
                return Snapshot(file_digest(file, "sha256").hexdigest(), link, None)
    except (FileNotFoundError, NotADirectoryError):
        return Snapshot(ABSENT, link)
    except OSError:
        return Snapshot("not readable", link)
    if hooks_only:
        return _of_hooks(content, link)
    return Snapshot(sha256(content).hexdigest(), link, content)


def _of_drop_ins(folder: Path, link: str) -> Snapshot:
    """Take one snapshot of all the settings in a folder, so that a new file counts as a change."""
    text = b""
    for file in drop_in_files(folder):
        found = take(file)
        if found.content:
            found = _of_hooks(found.content, link, _MANAGED_TOO)
        if found.digest != ABSENT:
            text += os.fsencode(file.name) + b": " + (found.content or f"{found.digest}\n".encode())
    return Snapshot(sha256(text).hexdigest(), link, text) if text else Snapshot(ABSENT, link)


def _of_hooks(content: bytes, link: str, more: tuple[str, ...] = ()) -> Snapshot:
    try:
        settings = json.loads(content)
        kept = {name: settings[name] for name in _ABOUT_HOOKS + more if name in settings}
        kept |= {k: v for k, v in settings.get("env", {}).items() if k in _REDIRECTING}
        text = f"{json.dumps(kept, indent=2, sort_keys=True)}\n".encode()
    except (ValueError, RecursionError, TypeError, AttributeError):
        return Snapshot(sha256(content).hexdigest(), link, None)
    return Snapshot(sha256(text).hexdigest(), link, text) if kept else Snapshot(ABSENT, link)
