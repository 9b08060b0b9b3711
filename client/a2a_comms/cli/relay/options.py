"""The options that choose outputs, and the outputs that they make."""

import os
from collections.abc import Callable
from functools import partial

import click

from a2a_comms.cli.base import F, Seconds
from a2a_comms.cli.session import Session
from a2a_comms.sdk.config.settings import environment
from a2a_comms.sdk.models import Event

#: The outputs by name, in the order in which they get an event. Each fails with `OutputFailed`.
Outputs = dict[str, Callable[[Event], None]]

SECRET_VARIABLE = "A2A_WEBHOOK_SECRET"  # noqa: S105
_CHAT_VARIABLES = {"discord": "A2A_DISCORD_URL", "slack": "A2A_SLACK_URL"}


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
            for name, variable in _CHAT_VARIABLES.items()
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
        outputs["exec"] = Program(program, exec_timeout, _environment_for_program(session))
    if discord:
        outputs["discord"] = Chat(DISCORD, _chat_url("discord"))
    if slack:
        outputs["slack"] = Chat(SLACK, _chat_url("slack"))
    outputs["print"] = partial(view.show, session)
    return outputs


def _chat_url(name: str) -> str:
    if url := environment(_CHAT_VARIABLES[name]):
        return url
    raise click.UsageError(f"--{name} needs the webhook's URL in {_CHAT_VARIABLES[name]}.")


def _environment_for_program(session: Session) -> dict[str, str]:
    """Return an environment without the relay's secrets, in which `a2a` acts as the same agent."""
    hidden = {SECRET_VARIABLE, *_CHAT_VARIABLES.values()}
    added = {}
    if session.profile is not None:
        hidden |= {"A2A_BASE_URL", "A2A_API_KEY", "A2A_SIGNING_SECRET"}
        added["A2A_PROFILE"] = session.profile
    return {name: value for name, value in os.environ.items() if name not in hidden} | added
