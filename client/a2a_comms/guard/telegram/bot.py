"""Calls Telegram's Bot API. The token is part of each URL, so no error here quotes one."""

import logging
import re
from typing import Any, NamedTuple

import httpx

from a2a_comms import safe_text
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.broker.http import HttpError
from a2a_comms.guard.broker.upstreams import member
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import Telegram
from a2a_comms.protocol import chat
from a2a_comms.sdk.transport import retries

log = logging.getLogger("a2a_comms")

_POLL_SECONDS, _ANSWER_SECONDS = 25, 15
_MAX_BYTES = 8 * 2**20
_LONGEST_WAIT = 3600
_PAUSE_AFTER_REFUSAL = 15
_PAIR_AGAIN = "Pair again with `a2a guard telegram`."


class TelegramError(GuardError):
    """Telegram did not take a call. `retry_after` is None if waiting alone will not cure that."""

    code = "TELEGRAM_ERROR"

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BadCall(TelegramError):
    """Telegram refuses this one call, and will take others."""


class Update(NamedTuple):
    id: int
    #: A message, or a press of a button. The one that the update is not is empty.
    message: dict[str, Any]
    press: dict[str, Any]


class Bot:
    def __init__(self, broker: Broker, settings: Telegram) -> None:
        self._broker, self.settings = broker, settings
        self._token = settings.token.reveal()
        if not re.fullmatch(r"\d+:[\w-]+", self._token, re.ASCII):
            raise TelegramError(
                f"The secret {settings.token} must hold only the bot's token, which looks like "
                "123456:ABC-DEF."
            )
        self.id, _, self._secret = self._token.partition(":")
        #: This names the chat for good, since each bot numbers a chat's messages by itself.
        self.chat = f"{self.id}:{settings.chat}"

    def name(self) -> str:
        match self.call("getMe"):
            case {"username": str(name)}:
                return name
        raise TelegramError("Telegram did not give the bot's name.", 0)

    def command_in(self, message: dict[str, Any]) -> tuple[str, str]:
        """Return a message's command and what follows it, unless it names another bot."""
        found = re.fullmatch(r"/(\w+)(?:@(\w+))?(?:\s+(.*))?", text_of(message), re.DOTALL)
        if not found or (found[2] and found[2].lower() != self.name().lower()):
            return "", ""
        return found[1].lower(), found[3] or ""

    def updates(self, offset: int | None, *, wait: bool = True) -> list[Update]:
        """Return what has happened, from `offset` on. Telegram then forgets all before it."""
        found = self.call(
            "getUpdates",
            timeout=_POLL_SECONDS if wait else 0,
            allowed_updates=["message", "callback_query"],
            **({} if offset is None else {"offset": offset}),
        )
        return [
            Update(each["update_id"], member(each, "message"), member(each, "callback_query"))
            for each in (found if isinstance(found, list) else ())
            if isinstance(each, dict) and isinstance(each.get("update_id"), int)
        ]

    def send(self, message: chat.Post) -> int:
        """Send a message to the owner's chat, and return its id."""
        match self.call("sendMessage", chat_id=self.settings.chat, **message):
            case {"message_id": int(id)}:
                return id
        raise TelegramError("Telegram did not give the message's id.", 0)

    def call(self, method: str, **parameters: Any) -> Any:
        url = f"{self.settings.url}/bot{self._token}/{method}"
        seconds = parameters.get("timeout", 0) + _ANSWER_SECONDS
        try:
            request = httpx.Request("POST", url, json=parameters)
            response, body = self._broker.upstreams.ask_json(request, seconds, _MAX_BYTES)
        except HttpError as error:
            raise TelegramError(f"Telegram cannot be reached. {error}", 0) from None
        if response.is_success and body and body.get("ok") is True:
            return body.get("result")
        raise self._error(response.status_code, body)

    def _error(self, status: int, body: dict[str, Any] | None) -> TelegramError:
        if body is None or status >= 500:
            return TelegramError(f"Telegram answered {status}, and not as its API does.", 0)
        said = safe_text.cut(str(body.get("description")).replace(self._secret, "…"), 200)
        match status, member(body, "parameters"):
            case 429, advice:
                wait = advice.get("retry_after")
                wait = min(wait, _LONGEST_WAIT) if isinstance(wait, int) else 1
                return TelegramError("Telegram asks the bot to slow down.", wait)
            case 401 | 404, _:
                return TelegramError(f"Telegram refuses the token in {self.settings.token}.")
            case 409, _:
                return TelegramError(
                    "Another program reads this bot's updates, or the bot has a webhook. Give the "
                    "guard a bot of its own."
                )
            case _, {"migrate_to_chat_id": _}:
                return TelegramError(f"The Telegram group has a new id. {_PAIR_AGAIN}")
            case _ if status == 403 or "chat not found" in said:
                return TelegramError(f"The bot cannot write to its chat ({said}). {_PAIR_AGAIN}")
        return BadCall(f"Telegram refused a call ({said}).")


class Failures:
    """A run of failed calls, which is reported when it starts or changes."""

    def __init__(self, broker: Broker, reported: dict[str, "Failures"]) -> None:
        """`reported` is shared by all threads, so that the first to meet a fault reports it."""
        self._broker, self._reported, self.count = broker, reported, 0
        self._own: set[str] = set()

    def pause_after(self, error: GuardError) -> float:
        asked = error.retry_after if isinstance(error, TelegramError) else None
        if (
            error.message not in self._own
            and self._reported.setdefault(error.message, self) is self
        ):
            self._own.add(error.message)
            if asked is None:
                self._broker.notices.tell(error.message, at_once=True, in_chat=False)
            elif not asked:
                log.warning("%s Trying until it works.", error.message)
        self.count += 1
        return retries.back_off(self.count, _PAUSE_AFTER_REFUSAL if asked is None else asked)

    def end(self) -> None:
        self.count = 0
        while self._own:
            del self._reported[self._own.pop()]


def text_of(message: dict[str, Any]) -> str:
    """Return what the sender typed. A forwarded message, or one made by a bot, is another's."""
    is_typed = not message.keys() & {"forward_origin", "via_bot", "sender_chat"}
    return text.strip() if is_typed and isinstance(text := message.get("text"), str) else ""


def id_of(holder: dict[str, Any], name: str, key: str = "id") -> int | None:
    """Return the id of a member such as `from` or `chat`."""
    value = member(holder, name).get(key)
    return value if type(value) is int else None
