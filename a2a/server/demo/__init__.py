"""`a2a-server demo`"""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from a2a.server.demo.attack import Attack
from a2a.server.demo.narration import heading
from a2a.server.demo.story import Story
from a2a.server.demo.town import Town
from a2a.server.throwaway import Throwaway
from a2a.server.up import stopped_by_signals
from a2a_comms import A2AError
from core.refusals import SetupError

SETTINGS = {"A2A_WEB_WORKERS": "1", "A2A_WEBHOOK_ALLOW_NETS": "127.0.0.1"}


def run(keep: bool, guard: bool = False) -> None:
    if guard and keep:
        raise click.UsageError("--guard and --keep are two demos. Choose one.")
    click.echo("Starting a throw-away instance...", err=True)
    with ExitStack() as stack:
        stack.enter_context(stopped_by_signals())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="a2a-demo-")))
        instance = stack.enter_context(Throwaway(folder, SETTINGS))
        try:
            if guard:
                Attack(instance, stack).tell()
            else:
                _cooperate(instance, stack, keep)
        except A2AError as error:
            raise SetupError(f"The demo failed: {error.message}") from None
    if guard:
        heading("Stopped, and its data is gone. To guard an agent of your own: a2a guard init")
        return
    advice = "" if keep else " Add --keep to look around the dashboard."
    heading(f"Stopped, and its data is gone.{advice} To run your own, use `up` in place of `demo`.")


def _cooperate(instance: Throwaway, stack: ExitStack, keep: bool) -> None:
    story = Story(instance, stack)
    story.tell()
    if keep:
        story.doorbell.answer_from_now_on()
        town = Town(instance, stack)
        with suppress(KeyboardInterrupt):
            town.open_up()
            town.carry_on()
