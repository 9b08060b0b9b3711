"""A guard's policy and fixtures for the stand-ins of Moltbook and Telegram."""

import pytest

from a2a_comms.guard.telegram import sending
from tests.support.instance import eventually
from tests.support.programs.moltbook import KEY, Moltbook
from tests.support.programs.telegram import ANN, TOKEN, Telegram


def moltbook_table(moltbook, **settings):
    lines = {"key": '"env:MOLTBOOK_KEY"', "url": f'"{moltbook.base}"'}
    lines |= {"propose_every_hours": "false", **settings}
    return "[moltbook]\n" + "".join(f"{name} = {value}\n" for name, value in lines.items())


def telegram_table(telegram, chat=ANN):
    where = f'user = {ANN}, chat = {chat}, url = "{telegram.origin}"'
    return f'ask.via = "telegram"\ntelegram = {{ token = "env:BOT_TOKEN", {where} }}\n'


class Phone(Telegram):
    """The stand-in, with what a person looks for in the chat."""

    def showing(self, words):
        return eventually(lambda: next((m for m in self.messages if words in m["text"]), None))

    def buttons(self, message):
        rows = (message.get("reply_markup") or {}).get("inline_keyboard", ())
        return {each["text"]: each["callback_data"] for row in rows for each in row}

    def tap(self, message, data):
        """Press a button as the owner, and return what the bot says to that."""
        id = self.press(message, self.buttons(message).get(data, data))
        return eventually(lambda: self.answered_presses.get(id))


@pytest.fixture
def moltbook(monkeypatch):
    monkeypatch.setenv("MOLTBOOK_KEY", KEY)
    with Moltbook() as running:
        yield running


@pytest.fixture
def phone(monkeypatch):
    """It takes messages at any speed, and the guard makes no pause between them."""
    monkeypatch.setenv("BOT_TOKEN", TOKEN)
    monkeypatch.setattr(sending, "CHAT_PAUSE", 0)
    monkeypatch.setattr(sending, "GROUP_PAUSE", 0)
    with Phone() as running:
        running.is_limited = False
        yield running
