"""`a2a guard post`, which has the handler write a post for Moltbook."""

from functools import partial
from pathlib import Path

import click

from a2a_comms.cli.base import command, sigterm_as_interrupt
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.errors import BadPolicy
from a2a_comms.terminal import layout, output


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
    from a2a_comms.guard.moltbook import posting
    from a2a_comms.guard.moltbook.source import Source
    from a2a_comms.guard.serve import prompts

    with open_broker(policy_file) as broker, sigterm_as_interrupt():
        if not (settings := broker.policy.moltbook):
            raise BadPolicy(
                f"{broker.policy.places.file} has no [moltbook] in force. Add it with its `key`, "
                "and run `a2a guard accept`."
            )
        session.hint("The handler is writing…")
        ask = partial(prompts.ask_now, broker) if not session.json else lambda id: None
        outcome = posting.post(Source(broker, settings), " ".join(words), submolt, ask)

    def for_people() -> None:
        if outcome.state == posting.POSTED:
            output.say(f"Posted in {outcome.detail}")
        elif outcome.state == posting.ASKED:
            layout.quotation(str(outcome.id), "waits for your yes", outcome.detail)
        else:
            output.say(f"The post waits. {outcome.detail}")

    session.show(outcome._asdict(), [outcome], for_people)
    if outcome.state == posting.ASKED:
        session.hint(
            f"Allow it with `a2a guard approve {outcome.id}`. `a2a guard serve` publishes it, if "
            "that runs before the request expires."
        )
    elif outcome.state == posting.WAITING:
        session.hint("`a2a guard serve` goes on with it.")
