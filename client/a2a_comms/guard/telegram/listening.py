"""Hears the owner in the chat: presses of buttons, replies to questions, and commands."""

import time
from contextlib import suppress
from typing import Any

from a2a_comms.guard.broker import pausing
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.broker.upstreams import member
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import TELEGRAM
from a2a_comms.guard.state import allowances
from a2a_comms.guard.state.requests import Request, Status
from a2a_comms.guard.telegram import bot as bots
from a2a_comms.guard.telegram import messages
from a2a_comms.guard.telegram.bot import Bot, Failures, TelegramError, Update
from a2a_comms.guard.telegram.shown import Shown

_OFFSET = "telegram.offset"
# Telegram keeps an update for a day, and after a quiet week it numbers them from a random start.
_OFFSET_SECONDS = 2 * 86400
_BETWEEN_POLLS = 0.05
_CATCH_UP_TRIES, _CATCH_UP_SECONDS = 3, 10
_LOGGED_STRANGERS_AN_HOUR = 10
_GONE = "That no longer waits for an answer."
_HELP = (
    "Use the buttons of a request, or reply to a question. Send /pause to stop the handlers, and "
    "/resume to start them."
)


class Listener:
    def __init__(self, broker: Broker, shown: Shown, failures: Failures) -> None:
        self._broker, self._shown, self._failures = broker, shown, failures

    def run(self) -> None:
        """Listen until the broker stops or the policy names no chat."""
        broker, pause = self._broker, 0.0
        while not broker.stopping.wait(pause) and broker.policy.paired_telegram:
            pause = self._poll()

    def catch_up(self) -> None:
        """Act on what was sent while the guard was down, unless Telegram keeps failing."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        for _ in range(_CATCH_UP_TRIES):
            pause = self._poll(wait=False)
            is_late = time.monotonic() + pause > deadline
            if not self._failures.count or is_late or self._broker.stopping.wait(pause):
                return

    def _poll(self, *, wait: bool = True) -> float:
        """Act on what has happened in the chat, and return the seconds until the next poll."""
        broker = self._broker
        if not (settings := broker.policy.paired_telegram):
            return 0
        try:
            bot = Bot(broker, settings)
            for update in bot.updates(stored_offset(broker, bot), wait=wait):
                # The policy may have named another owner during the wait.
                if broker.stopping.is_set() or broker.policy.telegram != settings:
                    break
                self._hear(bot, update)
                store_offset(broker, bot, update)
        except GuardError as error:
            return 0 if broker.stopping.is_set() else self._failures.pause_after(error)
        self._failures.end()
        return _BETWEEN_POLLS

    def _hear(self, bot: Bot, update: Update) -> None:
        broker, event = self._broker, update.press or update.message
        message = member(update.press, "message") or update.message
        user, chat = bots.id_of(event, "from"), bots.id_of(message, "chat")
        if (user, chat) != (bot.settings.user, bot.settings.chat):
            if not allowances.spend(broker.database, "", TELEGRAM, _LOGGED_STRANGERS_AN_HOUR):
                broker.log.append("telegram.ignored", {"user": user, "chat": chat}, redact=False)
        elif update.press:
            said = self._press(bot, update.press)
            with suppress(TelegramError):  # it takes an answer for a few seconds only
                bot.call("answerCallbackQuery", callback_query_id=event.get("id"), text=said)
        elif reply := self._read(bot, message):
            broker.chat.add(reply)

    def _press(self, bot: Bot, press: dict[str, Any]) -> str:
        request = self._request_in(bot, press, "message")
        if not (request and (choice := messages.buttons(request).get(str(press.get("data"))))):
            return _GONE
        return self._answer(request, choice.status, choice.words)

    def _read(self, bot: Bot, message: dict[str, Any]) -> str | None:
        """Act on the owner's message, and return what to say to it."""
        match command := bot.command_in(message)[0]:
            case "pause":
                return pausing.pause(self._broker, TELEGRAM)
            case "resume":
                return pausing.resume(self._broker, TELEGRAM)
        request = self._request_in(bot, message, "reply_to_message")
        if request and request.is_question and (words := bots.text_of(message)):
            return self._answer(request, Status.APPROVED, words)
        replied_to = member(message, "reply_to_message")
        if not request and str(bots.id_of(replied_to, "from")) == bot.id:
            return _GONE
        # In a group, the owner also talks to other people.
        return _HELP if bot.settings.chat > 0 or request or command else None

    def _request_in(self, bot: Bot, holder: dict[str, Any], name: str) -> Request | None:
        id = self._shown.request_in(bot.chat, bots.id_of(holder, name, "message_id"))
        return self._broker.requests.find(id) if id else None

    def _answer(self, request: Request, status: Status, words: str | None) -> str:
        requests = self._broker.requests
        try:
            return messages.ending(requests.answer(request.id, status, TELEGRAM, words=words))
        except GuardError:
            if requests.get(request.id).status == Status.OPEN:
                raise
            return _GONE


def stored_offset(broker: Broker, bot: Bot) -> int | None:
    bot_id, offset, at = broker.marks.get(_OFFSET, (None, None, 0))
    return offset if bot_id == bot.id and time.time() - at < _OFFSET_SECONDS else None


def store_offset(broker: Broker, bot: Bot, handled: Update) -> None:
    broker.marks.put(_OFFSET, [bot.id, handled.id + 1, time.time()])
