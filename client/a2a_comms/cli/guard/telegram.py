"""`a2a guard telegram`, which pairs the guard with its owner's chat."""

from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output


@command()
@click.option(
    "--token",
    metavar="env:NAME|file:PATH",
    help="Where the bot's token is. Default: as in the policy, or env:TELEGRAM_BOT_TOKEN.",
)
@policy_option
def telegram(session: Session, token: str | None, policy_file: Path) -> None:
    """Pair with a Telegram chat, to get requests and notices there.

    Make a bot with @BotFather first. Whoever sends it the code that this prints becomes the one
    user whom the guard hears. That is written into the policy.

    \b
    Example:
      a2a guard telegram --token file:~/.config/guard-bot-token
    """
    from a2a_comms.guard.telegram import pairing

    def show(bot: str, code: str) -> None:
        output.note(f"Open https://t.me/{bot}?start={code} and press Start.")
        output.note(f"For a group, add the bot and send: /start@{bot} {code}")
        output.note(f"The code works once, within {pairing.CODE_MINUTES} minutes. Waiting…")

    with open_broker(policy_file) as broker:
        owner = pairing.pair(broker, token, show)
        via = broker.policy.ask.via
    what = "Requests and notices" if via == "telegram" else "Notices"
    sentence = f"Paired with {owner.name} (user {owner.user}). {what} now go to chat {owner.chat}."
    session.show(owner._asdict(), [owner], lambda: output.say(sentence))
    session.hint("`a2a guard serve` sends them.")
