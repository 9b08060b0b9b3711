"""A stand-in for Telegram's Bot API on loopback, written from its documents.

The documents give no texts for errors, so those are the ones that users of the API have published.
"""

import json
import math
import re
import threading
import time
from collections import defaultdict

from tests.support.receiver import Receiver, answer

SECRET = "Made-up_secret-of-the-stand-in-0123"
TOKEN = f"7001002003:{SECRET}"
ANN, OPS, OLD_GROUP, BLOCKER, STRANGER = 4242, -1001234567890, -987654, 5151, 6161
CHATS = {
    ANN: {"id": ANN, "type": "private", "first_name": "Ann", "last_name": "Lee", "username": "ann"},
    OPS: {"id": OPS, "type": "supergroup", "title": "<b>Ops</b>", "username": "ops_room"},
    OLD_GROUP: {"id": OLD_GROUP, "type": "group", "title": "Old"},
    BLOCKER: {"id": BLOCKER, "type": "private", "first_name": "Bob"},
    STRANGER: {"id": STRANGER, "type": "private", "first_name": "Sam"},
}


class Refused(Exception):
    def __init__(self, code, description, **parameters):
        self.code = code
        self.body = {"ok": False, "error_code": code, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def _user(id):
    return {"id": id, "is_bot": False, "first_name": CHATS[id]["first_name"]}


def _check(text, options):
    if not text.strip():
        raise Refused(400, "Bad Request: message text is empty")
    # The documents say "characters". This is the strictest reading of that.
    if (units := len(text.encode("utf-16-le")) // 2) > 4096:
        raise Refused(400, "Bad Request: message is too long")
    if any(each["offset"] + each["length"] > units for each in options.get("entities", ())):
        raise Refused(400, "Bad Request: entity ends after the end of the text")
    for row in (options.get("reply_markup") or {}).get("inline_keyboard", ()):
        if not all(1 <= len(each["callback_data"].encode()) <= 64 for each in row):
            raise Refused(400, "Bad Request: BUTTON_DATA_INVALID")


class Telegram(Receiver):
    def __init__(self):
        super().__init__(self._behave)
        self.origin = f"http://127.0.0.1:{self.port}"
        self.token, self.has_webhook = TOKEN, False
        self.updates, self.messages, self.refusals = [], [], []
        self.migrated = {OLD_GROUP: OPS}
        self.forbidden = {
            BLOCKER: "bot was blocked by the user",
            STRANGER: "bot can't initiate conversation with a user",
        }
        self.sent_at = defaultdict(list)
        self.is_limited, self.answered_presses = True, {}
        self._last_update, self._news, self._polls = 0, threading.Condition(), 0

    def hear(self, kind, chat_id, **event):
        self._add_update(kind, {"chat": CHATS[chat_id], **event})

    def type(self, text, by=ANN, chat=None, reply_to=None, **more):
        """A person writes to the bot. `reply_to` is one of `messages`."""
        if reply_to:
            more["reply_to_message"] = self._as_seen(reply_to)
        self.hear("message", chat or by, text=text, **{"from": _user(by)}, **more)

    def press(self, message, data, by=ANN, chat=None):
        """A person's client sends a button's data. Returns the id under which the bot answers."""
        seen = self._as_seen(message) | ({"chat": CHATS[chat]} if chat else {})
        id = f"press-{self._last_update}"
        press = {"id": id, "from": _user(by), "message": seen, "chat_instance": "1", "data": data}
        self._add_update("callback_query", press)
        return id

    def _as_seen(self, message):
        id = next(at for at, each in enumerate(self.messages, 1) if each is message)
        return {"message_id": id, "chat": CHATS[message["chat_id"]], "from": self._getMe()}

    def _add_update(self, kind, event):
        with self._news:
            self._last_update += 1
            self.updates.append({"update_id": self._last_update, kind: event})
            self._news.notify_all()

    def _behave(self, handler):
        path = re.fullmatch(r"/bot([^/]+)/(\w+)", handler.path)
        try:
            if not path or not hasattr(self, f"_{path[2]}"):
                raise Refused(404, "Not Found")
            if path[1] != self.token:
                raise Refused(401, "Unauthorized")
            is_json = handler.headers["Content-Type"] == "application/json"
            result = getattr(self, f"_{path[2]}")(**handler.received.json if is_json else {})
            status, body = 200, {"ok": True, "result": result}
        except Refused as refusal:
            self.refusals.append(refusal.code)
            status, body = refusal.code, refusal.body
        answer(status, json.dumps(body).encode(), Content_Type="application/json")(handler)

    def _getMe(self):
        return {"id": 7001002003, "is_bot": True, "first_name": "Alerts", "username": "our_bot"}

    def _getUpdates(self, offset=0, timeout=0, allowed_updates=()):
        if self.has_webhook:
            raise Refused(409, "Conflict: can't use getUpdates method while webhook is active")
        with self._news:
            kept = [each for each in self.updates if each["update_id"] >= offset]
            self.updates = kept[offset:] if offset < 0 else kept
            own = self._polls = self._polls + 1
            self._news.notify_all()
            # It may answer before the timeout, which lets a guard that has stopped go soon.
            self._news.wait_for(lambda: self.updates or self._polls != own, min(timeout, 0.5))
            if self._polls != own:
                raise Refused(409, "Conflict: terminated by other getUpdates request")
            return self.updates[:100]

    def _answerCallbackQuery(self, callback_query_id, text=""):
        if len(text) > 200:
            raise Refused(400, "Bad Request: MESSAGE_TOO_LONG")
        self.answered_presses[callback_query_id] = text
        return True

    def _editMessageText(self, chat_id, message_id, text, **options):
        if not 0 < message_id <= len(self.messages):
            raise Refused(400, "Bad Request: message to edit not found")
        _check(text, options)
        self.messages[message_id - 1].update({"reply_markup": None, **options}, text=text)
        return True

    def _sendMessage(self, chat_id=None, text="", **options):
        named = {f"@{each['username']}": each for each in CHATS.values() if "username" in each}
        if not (chat := CHATS.get(chat_id) or named.get(chat_id)):
            raise Refused(400, "Bad Request: chat not found")
        if new_id := self.migrated.get(chat["id"]):
            upgraded = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Refused(400, upgraded, migrate_to_chat_id=new_id)
        if reason := self.forbidden.get(chat["id"]):
            raise Refused(403, f"Forbidden: {reason}")
        _check(text, options)
        if self.is_limited:
            self._count(chat)
        self.messages.append({"chat_id": chat["id"], "text": text, **options})
        return {"message_id": len(self.messages), "chat": chat, "date": 0, "text": text}

    def _count(self, chat):
        now, earlier = time.monotonic(), self.sent_at[chat["id"]]
        for most, seconds in [(1, 1)] if chat["type"] == "private" else [(1, 1), (20, 60)]:
            if len(earlier) >= most and (wait := math.ceil(earlier[-most] + seconds - now)) > 0:
                raise Refused(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
        earlier.append(now)
