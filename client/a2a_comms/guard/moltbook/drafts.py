"""Stores each comment and post that is to be written, and its stage, until it is out or dropped."""

import json
import time
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import uuid4

from a2a_comms.guard.state.database import Database

#: This many drafts of one thread may wait for the owner, and this many posts may be under way.
MAX_HELD = 3
_JSON = ("body", "verdicts", "sent_at", "challenge")
_NEXT = """
    SELECT * FROM moltbook_drafts WHERE stage = ? AND request IS NULL AND due_at <= ? AND {}
    ORDER BY rowid LIMIT 1
"""
_HAS_ROOM = f"""thread NOT IN (SELECT thread FROM moltbook_drafts
    WHERE request IS NOT NULL GROUP BY thread HAVING count(*) >= {MAX_HELD})"""  # noqa: S608


class Stage(StrEnum):
    """With a `request`, a draft stays in its stage until the owner has answered."""

    #: The handler is to run.
    NEW = "new"
    #: The same, and the screen has counted the comment already.
    SCREENED = "screened"
    #: The handler's text is to pass the wall, and perhaps the owner.
    COMPOSED = "composed"
    #: The text is final. If it has a `sent_at`, it may be out already.
    READY = "ready"
    #: It is out, but hidden until its challenge is answered.
    CHALLENGED = "challenged"


class Draft(NamedTuple):
    #: The id of the comment that it answers, or for a post the correlation id.
    id: str
    #: The id of that comment's post. It is empty for a post.
    thread: str
    correlation_id: str
    stage: str = Stage.NEW
    #: What the owner wants a post to be about. It is None if the heartbeat proposes the post.
    idea: str | None = None
    submolt: str | None = None
    #: The fields that are sent to Moltbook.
    body: Any = None
    verdicts: Any = None
    request: str | None = None
    #: The owner has said yes to its text.
    is_approved: bool = False
    due_at: float = 0
    #: Why `due_at` is not yet, as a sentence.
    why_late: str | None = None
    #: The times of the attempts that Moltbook may have taken.
    sent_at: list[float] = []
    #: No answer has come to the last attempt, and it is not yet known what became of it.
    is_unanswered: bool = False
    #: The challenge that the last attempt got.
    challenge: Any = None

    @property
    def kind(self) -> str:
        return "comment" if self.thread else "post"

    @property
    def is_unwritten(self) -> bool:
        return self.stage in (Stage.NEW, Stage.SCREENED)


class Drafts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_reply(self, comment: str, thread: str) -> None:
        self._add(Draft(comment, thread, str(uuid4())))

    def add_post(self, idea: str | None = None, submolt: str | None = None) -> Draft:
        self._add(draft := Draft(id := str(uuid4()), "", id, idea=idea, submolt=submolt))
        return draft

    def get(self, id: str) -> Draft | None:
        return next(iter(self._where("id = ?", id)), None)

    def of_thread(self, thread: str) -> list[Draft]:
        return self._where("thread = ?", thread)

    def all(self) -> list[Draft]:
        return self._where("TRUE ORDER BY rowid")

    def held(self) -> list[Draft]:
        return self._where("request IS NOT NULL")

    def next(self) -> Draft | None:
        """Return the draft to work on. One that is further along comes first, and then a post."""
        searches = [(stage, "TRUE") for stage in (Stage.CHALLENGED, Stage.COMPOSED, Stage.READY)]
        for condition in ("thread = ''", _HAS_ROOM):
            searches += [(Stage.SCREENED, condition), (Stage.NEW, condition)]
        for stage, condition in searches:
            if row := self._database.row(_NEXT.format(condition), stage, time.time()):
                return _decoded(row)
        return None

    def change(self, draft: Draft, **fields: Any) -> Draft:
        self._database.update("moltbook_drafts", draft.id, _encoded(fields))
        return draft._replace(**fields)

    def postpone(self, draft: Draft, seconds: float, why: str) -> None:
        self.change(draft, due_at=time.time() + seconds, why_late=why)

    def remove(self, draft: Draft) -> None:
        self._database.rows("DELETE FROM moltbook_drafts WHERE id = ?", draft.id)

    def _add(self, draft: Draft) -> None:
        statement = f"INSERT OR IGNORE INTO moltbook_drafts VALUES ({', '.join('?' * len(draft))})"  # noqa: S608
        self._database.rows(statement, *_encoded(draft._asdict()).values())

    def _where(self, condition: str, *values: object) -> list[Draft]:
        statement = f"SELECT * FROM moltbook_drafts WHERE {condition}"  # noqa: S608
        return list(map(_decoded, self._database.rows(statement, *values)))


def _encoded(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: json.dumps(v) if k in _JSON else v for k, v in fields.items()}


def _decoded(row: Any) -> Draft:
    return Draft(**{k: json.loads(v) if k in _JSON else v for k, v in dict(row).items()})
