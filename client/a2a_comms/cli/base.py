"""What all commands share: the common options, and the types of their values."""

import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from keyword import iskeyword
from typing import Any, TypeVar

import click

from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError
from a2a_comms.terminal import wording

F = TypeVar("F", bound=Callable[..., Any])

_WEEK = 7 * 24 * 3600

pass_session = click.make_pass_decorator(Session)

idempotency_key_option = click.option(
    "--idempotency-key",
    metavar="KEY",
    help="A rerun with the same key repeats the answer, not the action.",
)


def complete_profile(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from a2a_comms.sdk.config import profiles

    try:
        return [name for name in profiles.load().profiles if name.startswith(start)]
    except A2AError:
        return []


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    if value not in (None, False):
        setattr(ctx.ensure_object(Session), str(param.name), value)


class _WithCommonOptions(click.Command):
    """A command that takes --profile and --json, so that they can come before or after its name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [
            click.Option(
                ["--profile"],
                metavar="NAME",
                help="Use this profile, whatever the environment says.",
                shell_complete=complete_profile,
                callback=_remember,
                expose_value=False,
            ),
            click.Option(
                ["--json"],
                is_flag=True,
                help="Print JSON, with the API's field names.",
                callback=_remember,
                expose_value=False,
            ),
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Groups are parsed first, so the words of the command that runs are the ones that stay.
        session = ctx.ensure_object(Session)
        session.command, session.arguments = ctx.command_path.split()[1:], args.copy()
        return super().parse_args(ctx, args)


class Command(_WithCommonOptions):
    """A command whose function takes the `Session` first."""

    def __init__(self, *args: Any, callback: Callable[..., None], **kwargs: Any) -> None:
        super().__init__(*args, callback=pass_session(callback), **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        if "idempotency_key" not in ctx.params and self.name != "join":
            return super().invoke(ctx)
        from a2a_comms.sdk.transport import exchange

        session = ctx.ensure_object(Session)
        session.writes = []
        token = exchange.writes.set(session.writes)
        try:
            with sigterm_as_interrupt():
                return super().invoke(ctx)
        finally:
            exchange.writes.reset(token)


class Group(_WithCommonOptions, click.Group):
    command_class = Command


class LazyGroup(Group):
    """A group that imports a command only when it is used, from its module in `package`."""

    def __init__(self, *args: Any, package: str, modules: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._package, self._modules = package, modules

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._modules)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._modules:
            return None
        module = import_module(f"{self._package}.{self._modules[cmd_name]}")
        function = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name.replace("-", "_")
        found: click.Command = getattr(module, function)
        return found


def command(
    cls: type[Command] = Command, name: str | None = None
) -> Callable[[Callable[..., None]], click.Command]:
    return click.command(name, cls=cls)


def is_given(name: str) -> bool:
    """Whether the running command's parameter was typed, and is not its default."""
    source = click.get_current_context().get_parameter_source(name)
    return source is click.core.ParameterSource.COMMANDLINE


class Word(click.Choice[str]):
    """One of a few words, in any letter case and with any spaces around it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(str(value).strip().lower(), param, ctx)


class Seconds(click.types.FloatParamType):
    """A length of time above 0, and at most a week."""

    name = "seconds"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds: float = super().convert(value, param, ctx)
        if not 0 < seconds <= _WEEK:
            self.fail(f"Give a number of seconds above 0 and up to {_WEEK}.", param, ctx)
        return seconds


class Size(click.types.IntParamType):
    """A number of bytes, with or without a unit."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (size := wording.parse_size(str(value))) is None:
            self.fail("Give a number of bytes, such as 500000, 10MB or 1.5GiB.", param, ctx)
        return size


class Amount(click.types.StringParamType):
    """An amount of money, which keeps all its digits."""

    name = "amount"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", text := str(value).strip()):
            self.fail("Give a number with no currency, such as 0.50.", param, ctx)
        return text


def list_option(flag: str, metavar: str, help: str, *, required: bool = False) -> Callable[[F], F]:
    """Declare an option that can be repeated or hold commas. It gives a list, or None."""

    def split(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> object:
        items = (item.strip() for value in values for item in value.split(","))
        return list(dict.fromkeys(filter(None, items))) if values else None

    return click.option(
        flag, metavar=metavar, help=help, required=required, multiple=True, callback=split
    )


@contextmanager
def sigterm_as_interrupt(number: int = signal.SIGTERM) -> Iterator[None]:
    """Let a service manager's signal, or another one, stop a command as tidily as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():  # only it gets signals
        yield
        return
    previous = signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def repeat_flag(args: list[str], flag: str, is_value: Callable[[str], object]) -> list[str]:
    """Rewrite `--to a b` as `--to a --to b`, since click's options take a fixed number of words."""
    words: list[str] = []
    for word in args:
        follows_a_value = words[-2:-1] == [flag] or "".join(words[-1:]).startswith(f"{flag}=")
        words += [flag, word] if follows_a_value and is_value(word) else [word]
    return words
