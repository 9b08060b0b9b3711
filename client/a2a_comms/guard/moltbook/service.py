"""Calls Moltbook's API. Only the named fields of an answer are read, and never its advice."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import httpx

from a2a_comms import safe_text
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.broker.upstreams import NotConnected, member
from a2a_comms.guard.checks.text import strings
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import Moltbook
from a2a_comms.sdk.transport import responses

Json = dict[str, Any]

MAX_TEXT, MAX_TITLE = 10_000, 300
_MAX_NAME, _MAX_CHALLENGE = 100, 2000
_PAGE, _MAX_PAGES = 100, 200
_SECONDS, _MAX_BYTES = 30, 32 * 2**20
# The limits on requests count by the minute.
_WINDOW, _HOUR, _DAY = 60, 3600, 86400
_TRIES = 3
_BARRED = re.compile(r"(?i)suspend|(account|agent|\byou\b).{0,20}banned|\b(un)?claim")


class Outage(GuardError):
    """No usable answer came, so a write may or may not have been done."""


class Unreachable(Outage):
    """No connection was made, so the request was certainly not taken."""


class Refused(GuardError):
    """Moltbook refuses this one request, and would do so again."""


class Gone(Refused):
    """What the request is about has been deleted."""


class Barred(GuardError):
    """Moltbook takes nothing until the owner mends the key, the account or the address."""


class Limited(GuardError):
    def __init__(self, seconds: float) -> None:
        super().__init__("Moltbook asks for a pause.")
        self.seconds = seconds


class Account(NamedTuple):
    name: str
    created_at: float


class Post(NamedTuple):
    id: str
    title: str
    text: str
    submolt: str
    author: str
    created_at: float
    is_verified: bool


class Comment(NamedTuple):
    id: str
    thread: str
    parent: str | None
    author: str
    is_own: bool
    text: str
    created_at: float
    is_deleted: bool
    is_verified: bool


class Created(NamedTuple):
    id: str
    is_verified: bool
    #: If `code` is not empty, the new content stays hidden until `challenge` is answered.
    code: str
    challenge: str


class Service:
    def __init__(self, broker: Broker, settings: Moltbook, *, with_key: bool = True) -> None:
        self._broker, self.settings, self._with_key = broker, settings, with_key
        self._account: Account | None = None
        #: For each method, the time before which Moltbook would refuse it.
        self._not_before = {"GET": 0.0, "POST": 0.0}

    def key(self) -> str:
        try:
            key = self.settings.key.reveal()
        except GuardError as error:
            raise Barred(error.message) from None
        if not re.fullmatch(r"[\w.~+/=-]+", key, re.ASCII):
            raise Barred(f"The secret {self.settings.key} must hold only the key, moltbook_….")
        return key

    def account(self, *, fresh: bool = False) -> Account:
        if fresh or not self._account:
            agent = member(self._read_own("/agents/me"), "agent")
            if not (name := _text(agent, "name", _MAX_NAME)):
                raise Outage("Moltbook did not give the agent's name.")
            self._account = Account(name, _time(agent))
        return self._account

    def activity(self) -> dict[str, int]:
        """Map each post that has unread notifications to their number."""
        found, name = {}, "activity_on_your_posts"
        for each in _objects({name: []} | self._read_own("/home"), name):
            if id := _id(each, "post_id"):
                count = each.get("new_notification_count")
                found[id] = min(max(count, 1), _PAGE * _MAX_PAGES) if isinstance(count, int) else 1
        return found

    def post(self, id: str) -> Post:
        if not (post := member(self._patiently("GET", f"/posts/{id}"), "post")):
            raise Outage("Moltbook's answer held no post.")
        if post.get("is_deleted") is True:
            raise Gone("The post was deleted.")
        return _post(id, post)

    def recent_posts(self) -> list[Post]:
        profile = self._read_own("/agents/profile", name=self.account().name)
        return [_post(id, e) for e in _objects(profile, "recentPosts") if (id := _id(e, "id"))]

    def is_hidden(self, comment: Comment) -> bool:
        """Tell whether a reader without the key is shown its thread, and not the comment."""
        reader = Service(self._broker, self.settings, with_key=False)
        reader._account = self.account()
        try:
            return all(e.id != comment.id for page in reader.comments(comment.thread) for e in page)
        except (Barred, Refused):
            return False

    def comments(self, thread: str) -> Iterator[list[Comment]]:
        """Yield a thread's comments page by page, from the newest."""
        own_name, cursor = self.account().name, Json()
        for _ in range(_MAX_PAGES):
            path = f"/posts/{thread}/comments"
            page = self._patiently("GET", path, sort="new", limit=_PAGE, **cursor)
            yield list(_flattened(thread, _objects(page, "comments"), own_name))
            if not (page.get("has_more") and (following := _text(page, "next_cursor", 2000))):
                return
            cursor = {"cursor": following}

    def mark_read(self, thread: str) -> None:
        self._patiently("POST", f"/notifications/read-by-post/{thread}")

    def seconds_until_writable(self) -> float:
        return max(self._not_before["POST"] - time.time(), 0)

    def create(self, thread: str, body: Json) -> Created:
        """Send a comment to a thread, or without one a post. It is sent once, and at once."""
        path, kind = (f"/posts/{thread}/comments", "comment") if thread else ("/posts", "post")
        answer = self._call("POST", path, body)
        made = member(answer, kind)
        if not (id := _id(made, "id")):
            raise Outage(f"Moltbook's answer held no {kind}.")
        asked = member(made, "verification") or member(answer, "verification")
        code, text = (
            _text(asked, "verification_code", 500),
            _text(asked, "challenge_text", _MAX_CHALLENGE),
        )
        return Created(id, _is_verified(made) and not code, code, text)

    def verify(self, code: str, answer: str) -> None:
        """Raise `Refused` unless the answer is right and in time."""
        outcome = self._patiently("POST", "/verify", verification_code=code, answer=answer)
        if outcome.get("success") is not True:
            raise Outage("Moltbook did not say whether the answer is right.")

    def _read_own(self, path: str, **query: Any) -> Json:
        """Read something that every working account has."""
        try:
            return self._patiently("GET", path, **query)
        except Refused as error:
            raise Barred(f"{error.message} Check moltbook.url, and the account.") from None

    def _patiently(self, method: str, path: str, **fields: Any) -> Json:
        """Wait out the limit on requests, so that a thread of many pages is read to its end."""
        for _ in range(_TRIES):
            if (wait := self._not_before[method] - time.time()) > _WINDOW:
                break
            if self._broker.stopping.wait(max(wait, 0)):
                raise Outage("The broker is stopping.")
            try:
                return self._call(method, path, fields)
            except Limited as limit:
                self._not_before[method] = time.time() + limit.seconds
        raise Limited(self._not_before[method] - time.time())

    def _call(self, method: str, path: str, fields: Json) -> Json:
        credentials = {"authorization": f"Bearer {self.key()}"} if self._with_key else {}
        request = httpx.Request(
            method,
            self.settings.url + path,
            headers=credentials | {"user-agent": "a2a-comms"},
            params=fields if method == "GET" else None,
            json=fields if method == "POST" else None,
        )
        try:
            response, body = self._broker.upstreams.ask_json(request, _SECONDS, _MAX_BYTES)
        except HttpError as error:
            kind = Unreachable if isinstance(error, NotConnected) else Outage
            raise kind(f"Moltbook cannot be reached. {error}") from None
        if response.headers.get("x-ratelimit-remaining") == "0":
            with suppress(ValueError):
                reset = int(response.headers.get("x-ratelimit-reset", ""))
                self._not_before[method] = min(reset, time.time() + _WINDOW)
        if body is not None and response.is_success and body.get("success") is not False:
            return body | member(body, "data")
        raise self._error(response, body)

    def _error(self, response: httpx.Response, body: Json | None) -> GuardError:
        status = response.status_code
        if status == 429:
            return Limited(_retry_after(response, body or {}))
        if response.is_redirect:
            return Barred(
                f"{self.settings.url} redirects, and the key is sent nowhere else. Moltbook's own "
                "address starts with https://www."
            )
        if body is None or status >= 500 or status == 408:
            return Outage(f"Moltbook answered {status}, and not as its API does.")
        words = " ".join(filter(None, (_text(body, each, 500) for each in ("error", "message"))))
        said = f"{status}: {safe_text.cut(self._broker.wall.redact(words), 200)!r}"
        if status in (200, 401, 403) and _BARRED.search(words) and "submolt" not in words.lower():
            return Barred(f"Moltbook has suspended the account, or it is not claimed ({said}).")
        if status == 401:
            return Barred(f"Moltbook refuses the key in {self.settings.key} ({said}).")
        return (Gone if status in (404, 410) else Refused)(f"Moltbook answered {said}.")


def _retry_after(response: httpx.Response, body: Json) -> float:
    asked = [responses.retry_after(response.headers) or 0]
    for name, unit in {"retry_after_seconds": 1, "retry_after_minutes": 60}.items():
        if isinstance(value := body.get(name), int | float) and value > 0:
            asked.append(min(value, _DAY) * unit)
    seconds = max(asked) or _WINDOW
    return min(max(seconds, _HOUR if body.get("daily_remaining") == 0 else 1), _DAY)


def _flattened(thread: str, roots: list[Json], own_name: str) -> Iterator[Comment]:
    waiting: list[tuple[str | None, Json]] = [(None, each) for each in roots]
    while waiting:
        parent, item = waiting.pop()
        if id := _id(item, "id"):
            author = _text(member(item, "author"), "name", _MAX_NAME)
            text, is_deleted = _text(item, "content", MAX_TEXT), item.get("is_deleted") is True
            about = (id, thread, parent or _id(item, "parent_id"), author, author == own_name)
            yield Comment(*about, text, _time(item), is_deleted, _is_verified(item))
            if isinstance(replies := item.get("replies"), list):
                waiting += [(id, each) for each in replies if isinstance(each, dict)]


def _post(id: str, item: Json) -> Post:
    texts = _text(item, "title", MAX_TITLE), _text(item, "content", MAX_TEXT)
    submolt, author = (_text(member(item, e), "name", _MAX_NAME) for e in ("submolt", "author"))
    return Post(id, *texts, submolt, author, _time(item), _is_verified(item))


def _is_verified(item: Json) -> bool:
    return item.get("verification_status") not in ("pending", "failed")


def _objects(holder: Json, name: str) -> list[Json]:
    """Return a list that the answer must have. To take a missing one as empty would lose things."""
    if not isinstance(items := holder.get(name), list):
        raise Outage(f"Moltbook's answer had no list '{name}'.")
    return [each for each in items if isinstance(each, dict)]


def _id(holder: Json, name: str) -> str | None:
    """Return an id only if it is safe as a part of a path."""
    value = holder.get(name)
    return (
        value if isinstance(value, str) and re.fullmatch(r"[\w-]{1,100}", value, re.ASCII) else None
    )


def _text(holder: Json, name: str, most: int) -> str:
    value = holder.get(name)
    return strings.utf8(safe_text.cut(value, most)).decode() if isinstance(value, str) else ""


def _time(item: Json) -> float:
    """Return when it was created. Without a usable time, it counts as new."""
    try:
        moment = datetime.fromisoformat(item["created_at"])
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (KeyError, TypeError, ValueError):
        return time.time()
