"""`a2a guard run` and `serve`, which run a command or the handlers in the sandbox."""

from contextlib import suppress
from pathlib import Path

import click

from a2a_comms import safe_text
from a2a_comms.cli.base import command, sigterm_as_interrupt
from a2a_comms.cli.guard._shared import dev_option, open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.runs.unlisted_paths import advice_from_arguments
from a2a_comms.guard.sandbox import modes
from a2a_comms.guard.sandbox.plans import Plan
from a2a_comms.sdk.config.settings import Settings
from a2a_comms.terminal import output


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND...", nargs=-1)
@click.option("--profile", default="peer", metavar="NAME", help="From the policy. Default: peer.")
@click.option("--explain", is_flag=True, help="First print what the command can reach.")
@policy_option
@dev_option
def run(words: tuple[str, ...], profile: str, explain: bool, policy_file: Path, dev: bool) -> None:
    """Run a command in the sandbox, and exit with its code.

    It works in the profile's playground, which is kept from one run to the next.

    \b
    Example:
      a2a guard run -- sh -c 'echo hello > note.txt; ls'
    """
    from a2a_comms.guard.runs.run import GRANTED, Run

    if not (words or explain):
        raise click.UsageError("Give a command after --.")
    with open_broker(policy_file, dev=dev) as broker, sigterm_as_interrupt():
        caller = Caller.for_command(broker, profile.strip())
        job = Run(caller, words or ["true"])
        if explain:
            _explain(job.plan(), dev, to_stderr=bool(words))
        if not words:
            return
        while (result := job.execute()).stopped == GRANTED or _is_granted_now(caller):
            output.note("The path is granted, so the command starts again.")
        if result.stopped:
            output.error(f"The command was stopped: {result.stopped}.")
        elif result.code and (advice := advice_from_arguments(caller, words[1:])):
            output.note(advice)
    raise click.exceptions.Exit(result.code or int(bool(result.stopped)))


def _is_granted_now(caller: Caller) -> bool:
    """Ask the owner about the paths that the command wanted, now that the terminal is free."""
    if not caller.asked:
        return False
    from a2a_comms.guard.serve import prompts

    requests = caller.broker.requests
    for id in dict.fromkeys(caller.asked):
        prompts.ask_now(caller.broker, id)
    return any(requests.get(id).status == "used" for id in caller.asked)


def _explain(plan: Plan, dev: bool, *, to_stderr: bool) -> None:

    profile, network, mode = plan.profile, plan.profile.network, modes.expected(plan.profile)
    rows: list[tuple[str, object]] = [("sandbox", mode), ("folder", plan.playground)]
    if profile.is_sandboxed:
        rows += [("read", each) for each in plan.read] + [("write", each) for each in plan.write]
    if mode == modes.Mode.BUBBLEWRAP:
        rows += [("host", each) for each in network.allow + (network.dev_only if dev else ())]
        rows += [("not host", each) for each in network.deny]
    if mode != modes.Mode.LANDLOCK:
        rows += [("route", each) for each in profile.routes]
    rows += [("limit", f"{k} = {v:g}") for k, v in profile.resources._asdict().items()]
    for kind, what in rows:
        click.echo(f"{kind:<9}{safe_text.one_line(str(what))}", err=to_stderr)


@command()
@policy_option
@dev_option
def serve(session: Session, policy_file: Path, dev: bool) -> None:
    """Answer each message with a handler in a fresh sandbox.

    It signs with the same key as every other command. Without one, it serves only the hooks of
    your own agent.

    \b
    Example:
      a2a guard serve --policy my-agent/guard.toml
    """
    with open_broker(policy_file, dev=dev) as broker:
        from a2a_comms.guard.serve.server import Server

        client = session.client
        if not client.key_id and client.settings.problem != Settings.problem:
            output.warn(client.settings.problem)
        server = Server(broker, client if client.key_id else None)
        with suppress(KeyboardInterrupt), sigterm_as_interrupt(), server:
            server.wait()
