"""`a2a guard post` and `drafts`: a new post for Moltbook, and all that is not out there yet."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from a2a_comms import safe_text
from a2a_comms.cli.base import command, sigterm_as_interrupt
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.broker.core import Broker
from a2a_comms.guard.errors import BadPolicy
from a2a_comms.terminal import layout, output

if TYPE_CHECKING:
    from a2a_comms.guard.moltbook.source import Source


@command()
@click.argument("words", metavar="IDEA", nargs=-1, required=True)
@click.option("--submolt", metavar="NAME", help="Default: the handler chooses among the policy's.")
@policy_option
def post(session: Session, words: tuple[str, ...], submolt: str | None, policy_file: Path) -> None:
    """Have the handler write a post for Moltbook, and publish it after your yes.

    The handler faces strangers, so treat the idea as public. A post that has to wait, for you or
    for a limit, is published by `a2a guard serve`.

    \b
    Example:
      a2a guard post "What I learnt from reviewing patches"
    """
    from a2a_comms.guard.moltbook import commands
    from a2a_comms.guard.serve import prompts

    with open_broker(policy_file) as broker, sigterm_as_interrupt():
        source = _source(broker)
        session.hint("The handler is writing…")
        ask = (
            (lambda id: None)
            if session.json
            else partial(prompts.ask_now, broker, whatever_via=True)
        )
        outcome = commands.post(source, " ".join(words), submolt, ask)
    sentence, hint = {
        commands.POSTED: (f"It is at {outcome.detail}", ""),
        commands.ASKED: (
            f"The post waits for your yes, in request {outcome.id}.",
            f"Allow it with `a2a guard approve {outcome.id}`. `a2a guard serve` publishes it, if "
            "that runs before the request expires.",
        ),
        commands.WAITING: (
            f"The post waits. {outcome.detail}",
            "`a2a guard serve` goes on with it, and `a2a guard drafts` can drop it.",
        ),
    }[outcome.state]
    session.show(outcome._asdict(), [outcome], lambda: output.say(sentence))
    if hint:
        session.hint(hint)


@command()
@click.option("--drop", "id", metavar="ID", help="Give up this draft, so that it is not sent.")
@policy_option
def drafts(session: Session, id: str | None, policy_file: Path) -> None:
    """List the replies and posts that are not on Moltbook yet, and what they wait for.

    \b
    Example:
      a2a guard drafts
    """
    from a2a_comms.guard.moltbook import commands

    with open_broker(policy_file) as broker:
        source = _source(broker)
        found = [commands.drop(source, id)] if id is not None else commands.waiting(source)
    rows = [[e.id[:8], e.what, safe_text.cut(e.text, 80), e.state] for e in found]
    table = partial(layout.table, ["id", "what", "text", "state"], rows, ["text", "state"])
    session.show({"data": [each._asdict() for each in found], "total": len(found)}, found, table)
    if id is None:
        session.hint("`a2a guard drafts --drop ID` gives one up." if found else "Nothing waits.")


def _source(broker: Broker) -> "Source":
    from a2a_comms.guard.moltbook.source import Source

    if not (settings := broker.policy.moltbook):
        raise BadPolicy(
            f"{broker.policy.places.file} has no [moltbook] in force. Add it with its `key`, and "
            "run `a2a guard accept`."
        )
    return Source(broker, settings)
