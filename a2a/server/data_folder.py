"""The data folder holds an instance's secrets, embedded stores, sockets and logs."""

import fcntl
import hashlib
import json
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import quote

from platformdirs import user_data_path

from core.durable import sync_folder
from core.refusals import SetupError

DEFAULT_PORT = 8000
DEFAULT_BACKUP_DAYS = 7
NOWHERE = "/dev/null/no-data-folder"  # Not even root can create this path, so it stays empty.
DATABASE = "a2a"
ROLES = {"server": "a2a_server", "owner": "a2a_owner", "superuser": "postgres"}
# On macOS a socket's path may have 103 bytes, and PostgreSQL's socket adds 17 to this folder's.
MAX_SOCKET_FOLDER_LENGTH = 80


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.logs = path / "logs"
        self.backups = path / "backups"
        self.files = path / "files"
        self.postgresql = path / "postgresql"
        self.sockets = _socket_folder(path)
        self.redis_socket = self.sockets / "redis.sock"
        self.redis_url = f"unix://{self.redis_socket}"

    @classmethod
    def from_environment(cls) -> "DataFolder":
        given = os.environ.get("A2A_DATA_DIR", "").strip()
        try:
            path = Path(given).expanduser() if given else user_data_path("a2a-comms") / "server"
        except RuntimeError:  # The user has no home folder, as in some containers.
            path = Path(NOWHERE)
        return cls(path.resolve())

    def database_url(self, role: str) -> str:
        password = self.secrets().get(f"{role}_password", "")
        return f"postgresql://{ROLES[role]}:{password}@:5432/{DATABASE}?host={self.sockets}/pg"

    def secrets(self) -> dict[str, str]:
        file = self.path / "secrets.json"
        try:
            kept: dict[str, str] = json.loads(file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except PermissionError:
            raise SetupError(f"{file} belongs to another user. Run this as that user.") from None
        except ValueError as error:
            raise SetupError(f"{file} is damaged ({error}). Bring it back from a copy.") from None
        return kept

    def make_secrets(self) -> None:
        if self.secrets():
            return
        if self.postgresql.exists():
            raise SetupError(
                f"{self.path} has a database but no secrets.json, without which its keys cannot "
                "be read. Bring that file back, or use another data folder."
            )
        names = ["secret_key", "encryption_keys", *(f"{role}_password" for role in ROLES)]
        self.keep_secrets(**{name: secrets.token_hex(32) for name in names})

    def keep_secrets(self, **changed: str) -> None:
        self.write("secrets.json", json.dumps(self.secrets() | changed, indent=2) + "\n")

    def require_instance(self) -> None:
        if not self.secrets():
            raise SetupError(f"There is no instance in {self.path} yet. Start one: a2a-server up")

    def last_address(self) -> str:
        """Return the origin that `up` last served, which other commands put into links."""
        try:
            return (self.path / "address").read_text().strip()
        except OSError:
            return f"http://127.0.0.1:{DEFAULT_PORT}"

    def write(self, name: str, text: str) -> None:
        """Replace a private file whole, so that a crash leaves the old one or the new."""
        draft = self.path / f"{name}.new"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
            move_into_place(file, draft, self.path / name)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder against other launchers. The lock ends with the process, even a crash."""
        if self.path == Path(NOWHERE):
            raise SetupError("This user has no home for a data folder. Name one with --data-dir.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SetupError(
                    f"a2a-server is already running on {self.path}, at {self.last_address()}. "
                    "Stop it first, or give another --data-dir."
                ) from None
            os.register_at_fork(after_in_child=lock.close)  # A fork would hold the lock too.
            for private in (self.logs, self.sockets):
                _make_private(private)
            yield


def move_into_place(file: IO[bytes], draft: Path, path: Path) -> None:
    """Flush the open file `draft` to disk, and rename it to `path`."""
    file.flush()
    os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)


def _socket_folder(data: Path) -> Path:
    """Return the sockets' folder. It is in /tmp if the usual path is too long or needs escaping."""
    inside = str(data / "run")
    if len(os.fsencode(inside)) <= MAX_SOCKET_FOLDER_LENGTH and quote(inside) == inside:
        return Path(inside)
    # $TMPDIR is not used, because it is long on macOS and may differ between two commands.
    digest = hashlib.sha256(os.fsencode(data)).hexdigest()[:16]
    return Path(f"/tmp/a2a-comms-{os.geteuid()}-{digest}")  # noqa: S108


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise SetupError(f"{folder} belongs to another user. Run this as that user, or remove it.")
    folder.chmod(0o700)
