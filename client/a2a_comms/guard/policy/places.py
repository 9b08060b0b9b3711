"""The guard's own folders, and the paths that no policy or person can open to an agent."""

import os
import sys
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_KEYS = [".ssh", ".aws", ".gnupg", ".config/gh", ".netrc", ".git-credentials"]
_SHADOWS = ["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-"]
_SYSTEM = ["/bin", "/boot", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"]
_KERNEL = ["/dev", "/proc", "/sys"]
# Every program of the user keeps files and sockets in these folders, so none is granted whole.
_SHARED = ["/run", "/tmp", "/var/tmp"]  # noqa: S108
#: The files in which a host is told to run the hooks, under the home or any project.
HOOK_SETTINGS = [".claude/settings.json", ".claude/settings.local.json", ".openclaw/openclaw.json"]
#: The folder of Claude Code's managed settings, which no project or user can override.
MANAGED_FOLDER = Path(
    {
        "darwin": "/Library/Application Support/ClaudeCode",
        "win32": r"C:\Program Files\ClaudeCode",
    }.get(sys.platform, "/etc/claude-code")
)
#: Under bubblewrap, a run has folders of its own here. They are not the host's, so none is granted.
SANDBOX = Path("/run/guard")


def real(path: str | Path) -> Path:
    """Return `path` with links followed in every component that exists."""
    return Path(os.path.realpath(path))


def inside(path: Path, folders: Iterable[Path]) -> Path | None:
    """Return the first of `folders` that is `path` or holds it."""
    parts = path.parts
    return next((each for each in folders if parts[: len(each.parts)] == each.parts), None)


def inside_any_case(path: Path, folders: Iterable[Path]) -> Path | None:
    """Like `inside`, for a list that closes paths. Never use it for a list that opens them.

    Many disks ignore case and the form of an accent, so there `~/.SSH` is `~/.ssh`. This ignores
    both on every disk, since one path can cross disks of both kinds.
    """
    parts = _folded(path)
    return next((each for each in folders if parts[: len(each.parts)] == _folded(each)), None)


def overlap(path: Path, others: Iterable[Path]) -> Path | None:
    """Return the first of `others` that is `path`, holds it, or lies in it, in any case."""
    for each in others:
        if inside_any_case(path, [each]) or inside_any_case(each, [path]):
            return each
    return None


def fold(name: str) -> str:
    """Return one spelling for all the names that a disk may take to be the same."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


@lru_cache(maxsize=256)
def _folded(path: Path) -> tuple[str, ...]:
    return tuple(map(fold, path.parts))


class Grant(NamedTuple):
    path: Path
    #: "read" or "write".
    mode: str


class Places(NamedTuple):
    """The paths that a policy protects, each with its links followed."""

    file: Path
    home: Path
    #: No profile can reach these.
    secret: tuple[Path, ...] = ()
    sensitive: tuple[Path, ...] = ()
    #: No sandbox can reach these, except its own playground. They include the two lists above.
    hidden: tuple[Path, ...] = ()
    unwritable: tuple[Path, ...] = ()

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def state(self) -> Path:
        return self.folder / ".guard"

    @property
    def control_socket(self) -> Path:
        return self.state / "control.sock"

    @property
    def moltbook_lock(self) -> Path:
        """Only the process that holds this talks to Moltbook."""
        return self.state / "moltbook.lock"

    @property
    def telegram_lock(self) -> Path:
        """Telegram gives a bot's updates to one reader, which holds this."""
        return self.state / "telegram.lock"

    @property
    def grants(self) -> Path:
        return self.folder / "grants.toml"

    @property
    def playgrounds(self) -> Path:
        return self.folder / "playgrounds"

    @property
    def managed_file(self) -> Path:
        return MANAGED_FOLDER / "managed-settings.json"

    @property
    def drop_ins(self) -> Path:
        return MANAGED_FOLDER / "managed-settings.d"


def hook_settings_files(places: Places) -> list[Path]:
    return [folder / name for folder in (places.home, places.folder) for name in HOOK_SETTINGS]


def drop_in_files(folder: Path) -> list[Path]:
    """Return the files of settings in `folder`, in the order in which Claude Code applies them."""
    try:
        return sorted(each for each in folder.iterdir() if each.match("[!.]*.json"))
    except OSError:
        return []


def is_grantable(grant: Grant, places: Places) -> bool:
    closed = [*places.hidden, *map(Path, _KERNEL), SANDBOX]
    closed += places.unwritable if grant.mode == "write" else ()
    is_too_broad = any(
        inside_any_case(each, [grant.path]) for each in (places.home, *map(Path, _SHARED))
    )
    # A path that is not UTF-8 could not be stored.
    is_text = not any("\ud800" <= each <= "\udfff" for each in str(grant.path))
    return is_text and not (is_too_broad or overlap(grant.path, closed))


def find_places(
    file: Path, sensitive: Iterable[Path], secrets: Iterable[Path], watched: Iterable[Path]
) -> Places:
    home = real(Path.home())
    own = Places(file, home)
    secret = _real([own.state, *secrets, *(home / each for each in _KEYS), *_SHADOWS])
    private = _real(sensitive)
    hidden = _real([own.playgrounds, home / ".gitconfig", "/etc/passwd"])
    settings = (home / each for each in HOOK_SETTINGS)
    unwritable = _real([file, own.grants, MANAGED_FOLDER, *watched, *settings, *_SYSTEM])
    return Places(file, home, secret, private, (*secret, *private, *hidden), unwritable)


def _real(paths: Iterable[str | Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(map(real, paths)))
