"""Stores the threads as the guard has read them, and tells which of their comments are new."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from a2a_comms.guard.moltbook.service import Comment, Post
from a2a_comms.guard.state.database import Database

_COLUMNS = ", ".join(Comment._fields)
_STORE = f"""
    INSERT INTO moltbook_comments VALUES ({", ".join("?" * len(Comment._fields))}, FALSE)
    ON CONFLICT DO UPDATE SET (text, is_deleted, is_verified)
        = (excluded.text, excluded.is_deleted, excluded.is_verified)
    WHERE thread = excluded.thread
"""  # noqa: S608
# In somebody else's thread, only a reply to one of the agent's comments is meant for the agent.
_UNSORTED = """
    SELECT id, created_at FROM moltbook_comments AS it
    WHERE thread = ? AND NOT is_sorted AND NOT is_own AND NOT is_deleted AND text != ''
    AND (? OR EXISTS (SELECT 1 FROM moltbook_comments WHERE id = it.parent AND is_own))
    ORDER BY created_at, rowid
"""
_REPLIES_TO_AUTHOR = """
    SELECT count(*) FROM moltbook_comments WHERE author = ? AND id IN (
        SELECT parent FROM moltbook_comments WHERE thread = ? AND is_own
        UNION SELECT id FROM moltbook_drafts
        WHERE thread = ? AND stage IN ('composed', 'ready', 'challenged')
    )
"""
_QUIET = """UPDATE moltbook_threads SET text = '', active_at = NULL
    WHERE active_at < ? AND id NOT IN (SELECT thread FROM moltbook_drafts) RETURNING id"""


class Thread(NamedTuple):
    id: str
    title: str
    text: str
    submolt: str
    is_own: bool
    #: The guard has read all of it before, so every comment that it has not seen is new.
    is_known: bool
    #: The number of notifications that are not yet marked as read.
    unread: int
    #: When Moltbook last listed notifications for it.
    noticed_at: float
    look_at: float | None
    active_at: float | None


class Threads:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, id: str) -> Thread | None:
        row = self._database.row("SELECT * FROM moltbook_threads WHERE id = ?", id)
        return Thread(*row) if row else None

    def due(self) -> list[Thread]:
        statement = "SELECT * FROM moltbook_threads WHERE look_at <= ? ORDER BY look_at"
        return [Thread(*row) for row in self._database.rows(statement, time.time())]

    def own_titles(self, count: int) -> list[str]:
        statement = "SELECT title FROM moltbook_threads WHERE is_own ORDER BY rowid DESC LIMIT ?"
        return [row["title"] for row in reversed(self._database.rows(statement, count))]

    def put(self, id: str, **fields: object) -> None:
        with self._database.transaction():
            self._database.rows("INSERT OR IGNORE INTO moltbook_threads (id) VALUES (?)", id)
            self._database.update("moltbook_threads", id, fields)

    def put_post(self, post: Post, *, is_own: bool) -> None:
        texts = {"title": post.title, "text": post.text, "submolt": post.submolt}
        self.put(post.id, **texts, is_own=is_own, active_at=time.time())

    def put_comments(self, comments: Iterable[Comment]) -> None:
        with self._database.transaction():
            for each in comments:
                self._database.rows(_STORE, *each)

    def take_new(self, thread: Thread, started_at: float) -> list[str]:
        """Return the comments that are new and meant for the agent, and count them as seen.

        A thread that the guard first meets may have a long past. Of what it had when the guard
        started on Moltbook, only as many as are unread are taken.
        """
        rows = self._database.rows(_UNSORTED, thread.id, thread.is_own)
        if not thread.is_known:
            listed = sum(row["created_at"] <= thread.noticed_at for row in rows)
            earlier = sum(row["created_at"] < started_at for row in rows)
            rows = rows[max(min(listed - thread.unread, earlier), 0) :]
        statement = (
            "UPDATE moltbook_comments SET is_sorted = TRUE WHERE thread = ? AND NOT is_sorted"
        )
        self._database.rows(statement, thread.id)
        self.put(thread.id, is_known=True)
        return [row["id"] for row in rows]

    def unsee(self, id: str) -> None:
        self._database.rows("DELETE FROM moltbook_comments WHERE id = ?", id)

    def comment(self, id: str | None) -> Comment | None:
        return next(iter(self._comments("id = ?", id)), None)

    def own_reply_to(self, id: str) -> Comment | None:
        return next(
            iter(self._comments("parent = ? AND is_own ORDER BY is_verified DESC", id)), None
        )

    def ancestors(self, comment: Comment, most: int) -> list[Comment]:
        """Return the comments to which this one replies, from the nearest."""
        chain = [comment]
        while len(chain) <= most and (parent := self.comment(chain[-1].parent)):
            chain.append(parent)
        return chain[1:]

    def before(self, comment: Comment, most: int) -> list[Comment]:
        """Return the thread's last comments before this one, from the nearest."""
        condition = """thread = ? AND created_at <= ? AND id != ? AND NOT is_deleted
            ORDER BY created_at DESC LIMIT ?"""
        return self._comments(condition, comment.thread, comment.created_at, comment.id, most)

    def replies_to_author(self, comment: Comment) -> int:
        """Count the agent's replies to this comment's author in its thread, and those to come."""
        values = comment.author, comment.thread, comment.thread
        return int(self._database.row(_REPLIES_TO_AUTHOR, *values)[0])

    def empty_quiet(self, since: float) -> list[str]:
        """Delete the texts of the threads that have been quiet since then, and return their ids."""
        with self._database.transaction():
            ids = [row["id"] for row in self._database.rows(_QUIET, since)]
            for id in ids:
                self._database.rows("UPDATE moltbook_comments SET text = '' WHERE thread = ?", id)
        return ids

    def _comments(self, condition: str, *values: object) -> list[Comment]:
        statement = f"SELECT {_COLUMNS} FROM moltbook_comments WHERE {condition}"  # noqa: S608
        return [Comment(*row) for row in self._database.rows(statement, *values)]
