"""The options that choose outputs, and the outputs that they make."""

from collections.abc import Callable
from functools import partial

import click

from a2a_comms.cli import shell
from a2a_comms.cli.base import F, Seconds
from a2a_comms.cli.session import Session
from a2a_comms.sdk.config.settings import environment
from a2a_comms.sdk.models import Event

#: The outputs by name, in the order in which they get an event. Each fails with `OutputFailed`.
Outputs = dict[str, Callable[[Event], None]]


def output_options(function: F) -> F:
    options: list[Callable[[F], F]] = [
        click.option(
            "--exec",
            "program",
            metavar="CMD",
            help="Run this shell command for each event, which it gets on stdin as JSON.",
        ),
        click.option(
            "--exec-timeout", type=Seconds(), default=60, help="Its time limit. Default: 60."
        ),
        click.option(
            "--tries",
            type=click.IntRange(1),
            default=3,
            metavar="N",
            help="Set an event aside after this many failures. Default: 3.",
        ),
        *(
            click.option(
                f"--{name}", is_flag=True, help=f"Post to the {name.title()} webhook in {variable}."
            )
            for name, variable in shell.CHAT_VARIABLES.items()
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def make_outputs(
    session: Session, program: str | None, exec_timeout: float, discord: bool, slack: bool
) -> Outputs:
    from a2a_comms.cli.relay.chat import DISCORD, SLACK, Chat
    from a2a_comms.cli.relay.program import Program
    from a2a_comms.cli.views import events as view

    outputs: Outputs = {}
    if program is not None:
        if not program.strip():
            raise click.UsageError("--exec is empty, and would pass every event unhandled.")
        outputs["exec"] = Program(program, exec_timeout, shell.environment(session))
    if discord:
        outputs["discord"] = Chat(DISCORD, _chat_url("discord"))
    if slack:
        outputs["slack"] = Chat(SLACK, _chat_url("slack"))
    outputs["print"] = partial(view.show, session)
    return outputs


def _chat_url(name: str) -> str:
    if url := environment(shell.CHAT_VARIABLES[name]):
        return url
    raise click.UsageError(f"--{name} needs the webhook's URL in {shell.CHAT_VARIABLES[name]}.")
