"""Sends the open requests and the notices to the chat, and marks there how each request ended."""

from contextlib import suppress

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy.model import TELEGRAM
from a2a_comms.guard.state.requests import Request
from a2a_comms.guard.telegram import messages
from a2a_comms.guard.telegram.bot import BadCall, Bot, Failures
from a2a_comms.guard.telegram.shown import Shown

# Telegram allows a bot one message a second in a chat, and 20 a minute in a group.
CHAT_PAUSE, GROUP_PAUSE = 1.0, 3.0
_POLL_SECONDS = 0.25


class Sender:
    def __init__(self, broker: Broker, shown: Shown, failures: Failures) -> None:
        self._broker, self._shown, self._failures = broker, shown, failures
        #: The ids of the open requests that need no further message.
        self._finished: set[tuple[str, str]] = set()

    def run(self) -> None:
        """Send until the broker stops or the policy names no chat."""
        broker, failures, pause = self._broker, self._failures, 0.0
        while not broker.stopping.wait(pause) and (settings := broker.policy.paired_telegram):
            try:
                has_sent = self._send_one(Bot(broker, settings))
            except GuardError as error:
                pause = 0 if broker.stopping.is_set() else failures.pause_after(error)
            else:
                failures.end()
                between = CHAT_PAUSE if settings.chat > 0 else GROUP_PAUSE
                pause = between if has_sent else _POLL_SECONDS

    def _send_one(self, bot: Bot) -> bool:
        broker, shown = self._broker, self._shown.all(bot.chat)
        waiting = {(bot.chat, each.id): each for each in broker.requests.open()}
        self._finished &= waiting.keys()
        for key, request in waiting.items() if broker.policy.ask.via == TELEGRAM else ():
            if key not in self._finished:
                if self._show_part(bot, request, len(shown.get(request.id, ()))):
                    return True
                self._finished.add(key)
        for id, message_ids in shown.items():
            if (bot.chat, id) not in waiting:
                self._close(bot, id, message_ids)
                return True
        if notice := broker.chat.first():
            with suppress(BadCall):
                bot.send(messages.of_notice(notice, broker.wall.redact(notice.text)))
            broker.chat.remove(notice)
        return bool(notice)

    def _show_part(self, bot: Bot, request: Request, sent: int) -> bool:
        """Send the request's next message, and return whether there was one."""
        if not (rest := messages.of_request(request)[sent:]):
            return False
        try:
            with self._shown.lock:
                self._shown.add(bot.chat, bot.send(rest[0]), request.id)
        except BadCall as error:
            self._broker.notices.tell(f"Request {request.id} stays local. {error.message}")
            return False
        return True

    def _close(self, bot: Bot, id: str, message_ids: list[int]) -> None:
        """Put the outcome in place of the buttons."""
        if request := self._broker.requests.find(id):
            posts = messages.of_request(request)
            post = posts[min(len(message_ids), len(posts)) - 1]
            del post["disable_notification"]
            with suppress(BadCall):  # the owner has deleted the message
                bot.call(
                    "editMessageText", chat_id=bot.settings.chat, message_id=message_ids[-1], **post
                )
        self._shown.forget(id)
