"""Finds the owner's user and chat by a one-time code, and writes them into the policy."""

import hmac
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.policy import loading, readers
from a2a_comms.guard.policy.model import TELEGRAM, TERMINAL, Policy, Telegram
from a2a_comms.guard.policy.secrets import reference
from a2a_comms.guard.telegram import bot as bots
from a2a_comms.guard.telegram import listening
from a2a_comms.guard.telegram.bot import Bot, Failures, TelegramError
from a2a_comms.guard.watchdog import snapshots
from a2a_comms.guard.watchdog.watchdog import Change
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.sdk.config import private_files

CODE_MINUTES = 10
_DEFAULT_TOKEN = "env:TELEGRAM_BOT_TOKEN"  # noqa: S105
_GREETING = "This chat is paired with your guard. Send /pause to stop its handlers at any time."


class Owner(NamedTuple):
    user: int
    chat: int
    name: str


def check(broker: Broker) -> None:
    """Raise if the owner cannot be reached in the chat on which the policy relies."""
    if settings := broker.policy.paired_telegram:
        Bot(broker, settings)  # raises for a token that is missing, or is none
    elif broker.policy.ask.via == TELEGRAM:
        raise GuardError('ask.via is "telegram", but no chat is paired. Run `a2a guard telegram`.')


def pair(broker: Broker, token: str | None, show: Callable[[str, str], None]) -> Owner:
    """Pair with whoever sends the code. `show` is given the bot's name and that code.

    `token` is a reference to the bot's token, in place of the one that the policy has.
    """
    _require_accepted_policy(broker)
    token = token or (None if broker.policy.telegram else _DEFAULT_TOKEN)
    settings = _settings(broker.policy, token)
    try:
        lock = private_files.lock(broker.policy.places.telegram_lock, wait=False)
    except BlockingIOError:
        raise GuardError(
            "`a2a guard serve`, or another pairing, is listening to the bot. Stop that first."
        ) from None
    with lock:
        bot, code = Bot(broker, settings), secrets.token_hex(8)
        show(bot.name(), code)
        owner = _wait_for_code(broker, bot, code)
        _write(broker, owner, token)
    with suppress(TelegramError):
        bot.call("sendMessage", chat_id=owner.chat, text=_GREETING)
    return owner


def _settings(policy: Policy, token: str | None) -> Telegram:
    if policy.telegram and not token:
        return policy.telegram
    try:
        secret = reference(token, readers.Location(policy.places.folder, ("--token",)))
    except readers.InvalidSetting as fault:
        raise InvalidInput(str(fault)) from None
    return policy.telegram._replace(token=secret) if policy.telegram else Telegram(secret)


def _wait_for_code(broker: Broker, bot: Bot, code: str) -> Owner:
    deadline, failures = time.monotonic() + CODE_MINUTES * 60, Failures(broker, {})
    while time.monotonic() < deadline:
        try:
            updates = bot.updates(listening.stored_offset(broker, bot))
        except TelegramError as error:
            if error.retry_after is None:
                raise
            time.sleep(failures.pause_after(error))
            continue
        for update in updates:
            listening.store_offset(broker, bot, update)
            if time.monotonic() < deadline and (owner := _sender_of(bot, code, update.message)):
                return owner
    raise GuardError(f"The code did not arrive in {CODE_MINUTES} minutes. Nothing has changed.")


def _sender_of(bot: Bot, code: str, message: dict[str, Any]) -> Owner | None:
    typed = (bot.command_in(message)[1] or bots.text_of(message)).lower()
    user, chat_id = bots.id_of(message, "from"), bots.id_of(message, "chat")
    if user and chat_id and typed.isascii() and hmac.compare_digest(typed, code):
        return Owner(user, chat_id, str(message["from"].get("first_name", user)))
    return None


def _write(broker: Broker, owner: Owner, token: str | None) -> None:
    """Change the policy, and accept exactly that change."""
    import tomlkit

    file = broker.policy.places.file
    document: Any = tomlkit.parse(_require_accepted_policy(broker))
    fields = {**({"token": token} if token else {}), "user": owner.user, "chat": owner.chat}
    _update(document, "telegram", fields)
    if broker.policy.ask.via == TERMINAL:
        _update(document, "ask", {"via": TELEGRAM})
    loading.parse(text := tomlkit.dumps(document), file)
    with os_error_as(GuardError, f"Cannot write {file}"):
        private_files.replace(file, text.encode())
    if (now := snapshots.take(file)).content == text.encode():
        broker.watchdog.accept(Change(file, "was paired", now))
    broker.log.append("telegram.paired", {"user": owner.user, "chat": owner.chat}, redact=False)


def _update(document: Any, table: str, fields: dict[str, Any]) -> None:
    if table in document:
        document[table].update(fields)
    else:
        document[table] = fields


def _require_accepted_policy(broker: Broker) -> str:
    """Return the policy's text. Pairing must not accept an edit that nobody has reviewed."""
    file = broker.policy.places.file
    changed = any(each.path == file for each in broker.watchdog.check())
    if changed or not (accepted := broker.watchdog.baselines.get(file)):
        raise GuardError(f"{file} was changed. Review that first: `a2a guard accept`.")
    return loading.as_text(accepted.content or b"", file)
