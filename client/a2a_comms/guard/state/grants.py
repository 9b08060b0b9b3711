"""Paths that a person has opened: for one session, or in `grants.toml` until they are revoked."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from a2a_comms.guard.errors import BadPolicy
from a2a_comms.guard.policy import loading, readers
from a2a_comms.guard.policy.model import HANDLER
from a2a_comms.guard.policy.places import Grant, Places, inside, is_grantable, real
from a2a_comms.guard.state.database import Database
from a2a_comms.guard.state.log import Log, timestamp
from a2a_comms.sdk.config import private_files

_HEADING = "# Paths that stay open to a profile. Each run reads this file, and you may edit it.\n"


class Entry(NamedTuple):
    path: Annotated[Path, readers.path]
    mode: Annotated[str, readers.one_of("read", "write")] = "read"
    profile: Annotated[str, readers.text] = HANDLER
    at: Annotated[str, lambda value, where: str(value)] = ""
    #: This is None for a grant in `grants.toml`, which holds for every session.
    session: str | None = None


class _File(NamedTuple):
    grant: Annotated[tuple[Entry, ...], readers.each(readers.table(Entry))] = ()


class Grants:
    def __init__(self, database: Database, log: Log, places: Places) -> None:
        self._database, self._log, self._places = database, log, places

    def of(self, profile: str, session: str) -> tuple[Grant, ...]:
        found = []
        for entry in self.all():
            if entry.profile != profile or entry.session not in (None, session):
                continue
            # A grant covers the path that the owner saw, and not the target of a link put there
            # since.
            grant = Grant(entry.path, entry.mode)
            if real(entry.path) != entry.path or not is_grantable(grant, self._places):
                raise BadPolicy(
                    f"The grant of {entry.path} leads through a link or overlaps a protected path. "
                    f"Remove it with `a2a guard revoke {entry.path}`."
                )
            found.append(grant)
        return tuple(dict.fromkeys(found))

    def all(self) -> list[Entry]:
        rows = self._database.rows(
            "SELECT path, mode, profile, at, session FROM grants JOIN sessions ON id = session"
        )
        return [*self._from_file(), *(Entry(Path(row[0]), *row[1:]) for row in rows)]

    def add(self, grant: Grant, profile: str, session: str, *, always: bool) -> None:
        entry = {"path": str(grant.path), "mode": grant.mode, "profile": profile}
        at = timestamp()
        with self._database.transaction(durable=True):
            self._log.append("grant.added", entry | {"always": always}, session, redact=False)
            if always:
                import tomlkit

                self._from_file()  # raises if the file is broken, before it is rewritten
                document: Any = tomlkit.parse(self._text())
                if "grant" not in document:
                    document["grant"] = tomlkit.aot()
                document["grant"].append(entry | {"at": at})
                self._save(tomlkit.dumps(document))
            else:
                self._database.rows(
                    "INSERT OR IGNORE INTO grants VALUES (?, ?, ?, ?)",
                    *(session, str(grant.path), grant.mode, at),
                )

    def revoke(self, path: Path | None) -> list[Entry]:
        """Remove every grant that opens `path` or lies in it, or all of them."""
        import tomlkit

        def is_meant(entry: Entry) -> bool:
            spellings = [path, real(path)] if path else [entry.path]
            return any(inside(entry.path, [p]) or inside(p, [entry.path]) for p in spellings)

        with self._database.transaction(durable=True):
            gone = list(filter(is_meant, self.all()))
            for entry in gone:
                body = {"path": str(entry.path), "mode": entry.mode, "profile": entry.profile}
                self._log.append("grant.revoked", body, entry.session or "", redact=False)
                self._database.rows("DELETE FROM grants WHERE path = ?", str(entry.path))
            if indexes := [at for at, entry in enumerate(self._from_file()) if is_meant(entry)]:
                document: Any = tomlkit.parse(self._text())
                for index in reversed(indexes):
                    del document["grant"][index]
                if not document["grant"]:
                    del document["grant"]
                self._save(tomlkit.dumps(document))
        return gone

    def _text(self) -> str:
        file = self._places.grants
        return loading.read_text(file) if file.exists() else _HEADING

    def _from_file(self) -> tuple[Entry, ...]:
        with loading.document(self._text(), self._places.grants) as values:
            return readers.table(_File)(values, readers.Location(self._places.folder)).grant

    def _save(self, text: str) -> None:
        private_files.replace(self._places.grants, text.encode())
