"""Stores the baselines: the watched files as their owner last accepted them."""

from contextlib import closing
from pathlib import Path

from a2a_comms.guard.errors import BadPolicy
from a2a_comms.guard.policy import loading
from a2a_comms.guard.policy.model import Policy
from a2a_comms.guard.policy.places import Places
from a2a_comms.guard.state.database import Database
from a2a_comms.guard.watchdog.snapshots import NOT_A_FILE, Snapshot, take


class Baselines:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder

    def name(self, path: Path) -> str:
        """Return the stored name. It is relative if possible, so that the folder can be moved."""
        return str(path).removeprefix(f"{self._folder}/")

    def marks(self) -> dict[str, tuple[str, str, str]]:
        """Map each name to its digest, its link, and the change that has been reported."""
        rows = self._database.rows("SELECT name, digest, link, reported FROM baselines")
        return {row[0]: (row[1], row[2], row[3]) for row in rows}

    def get(self, path: Path) -> Snapshot | None:
        statement = "SELECT digest, link, content FROM baselines WHERE name = ?"
        row = self._database.row(statement, self.name(path))
        return Snapshot(*row) if row else None

    def put(self, path: Path, snapshot: Snapshot) -> None:
        statement = "INSERT OR REPLACE INTO baselines VALUES (?, ?, ?, ?, '')"
        self._database.rows(statement, self.name(path), *snapshot)

    def drop(self, path: Path) -> None:
        self._database.rows("DELETE FROM baselines WHERE name = ?", self.name(path))

    def report(self, path: Path, change: str) -> bool:
        """Mark a change as reported. Only the first process to do so gets True."""
        statement = "UPDATE baselines SET reported = ? WHERE name = ? AND reported != ? RETURNING 1"
        return bool(self._database.rows(statement, change, self.name(path), change))

    def policy(self, file: Path) -> Policy | None:
        snapshot = self.get(file)
        return policy_in(snapshot, file) if snapshot and snapshot.content is not None else None


def accepted_policy(given: Path, *, for_review: bool) -> Policy:
    """Return the policy as it was last accepted, or the file as it stands if none was yet."""
    file = loading.locate(given)
    snapshot, state = None, Places(file, Path()).state
    if state.is_dir():
        with closing(Database(state)) as database:
            snapshot = Baselines(database, file.parent).get(file)
    if snapshot is None:
        return loading.load(file)
    if snapshot.digest == (now := take(file).digest):
        return policy_in(snapshot, file)
    if not for_review and now != NOT_A_FILE:
        loading.load(file)  # raises, so that whoever just edited the file sees a mistake
    try:
        return policy_in(snapshot, file)
    except BadPolicy:
        if not for_review:
            raise BadPolicy(f"{file} was changed. Review that: `a2a guard accept`.") from None
        return loading.load(file)


def policy_in(snapshot: Snapshot, file: Path) -> Policy:
    return loading.parse(loading.as_text(snapshot.content or b"", file), file)
