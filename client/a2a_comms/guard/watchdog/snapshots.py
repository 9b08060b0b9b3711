"""What a watched file is at one moment."""

import hashlib
import json
import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

ABSENT, NOT_A_FILE = "absent", "not a file"
_MOST_KEPT = 2**20
_REHASH_SECONDS = 60
# File systems keep coarse times, so a write this recent may be followed by one that leaves no mark.
_SETTLING_SECONDS = 2
# A host rewrites the rest of its settings as it works, and may keep its keys there.
_ABOUT_HOOKS = ("hooks", "disableAllHooks", "allowManagedHooksOnly", "plugins")
_REDIRECTING = ("A2A_GUARD_URL", "A2A_GUARD_POLICY", "PYTHONPATH", "PYTHONHOME")


class Snapshot(NamedTuple):
    #: The SHA-256, or else why there is none.
    digest: str
    #: Where the path leads, if that is somewhere else.
    link: str = ""
    #: None if it is too large to keep.
    content: bytes | None = b""


class Snapshots:
    """Reads a file again when its inode has changed, and every minute in any case."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, float, Snapshot]] = {}

    def of(self, path: Path, *, hooks_only: bool) -> Snapshot:
        now = time.time()
        try:
            found = path.stat()
            # Unlike the time of modification, the time of change cannot be set back.
            mark: object = (found.st_dev, found.st_ino, found.st_ctime_ns, path.lstat().st_ino)
            has_settled = now - found.st_ctime > _SETTLING_SECONDS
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
    try:
        # Opening a pipe that was put in the file's place would wait for ever.
        with open(path, "rb", opener=lambda name, how: os.open(name, how | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return Snapshot(NOT_A_FILE, link)
            content = file.read(_MOST_KEPT + 1)
            if len(content) > _MOST_KEPT:
                file.seek(0)
                return Snapshot(hashlib.file_digest(file, "sha256").hexdigest(), link, None)
    except (FileNotFoundError, NotADirectoryError):
        return Snapshot(ABSENT, link)
    except OSError:
        return Snapshot("not readable", link)
    if hooks_only:
        return _of_hooks(content, link)
    return Snapshot(hashlib.sha256(content).hexdigest(), link, content)


def _of_hooks(content: bytes, link: str) -> Snapshot:
    try:
        settings = json.loads(content)
        kept = {name: settings[name] for name in _ABOUT_HOOKS if name in settings}
        kept |= {
            name: value for name, value in settings.get("env", {}).items() if name in _REDIRECTING
        }
        text = f"{json.dumps(kept, indent=2, sort_keys=True)}\n".encode()
    except (ValueError, RecursionError, TypeError, AttributeError):
        return Snapshot(hashlib.sha256(content).hexdigest(), link, None)
    return (
        Snapshot(hashlib.sha256(text).hexdigest(), link, text) if kept else Snapshot(ABSENT, link)
    )
