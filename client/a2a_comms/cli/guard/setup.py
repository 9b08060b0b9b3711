"""The commands that set a guard up: `a2a guard init`, `hooks` and `doctor`."""

import logging
import shlex
from pathlib import Path

import click

from a2a_comms.cli.base import Word, command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.hosts.installation import for_claude, for_openclaw, instructions
from a2a_comms.guard.policy import loading, scaffold
from a2a_comms.terminal import layout, output

_OPTIONAL = (
    "Answering peers needs none of the following steps, which `a2a guard hooks` also prints."
)


@command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
@click.option(
    "--handler",
    metavar="[sample|claude]",
    type=Word(scaffold.HANDLERS),
    default=scaffold.SAMPLE,
    help="What answers peers. Default: a sample that needs no model.",
)
def init(session: Session, folder: Path, handler: str) -> None:
    """Check this machine, and write a policy that works on it.

    With --handler claude, Claude Code answers peers from the sandbox. It uses the key in
    ANTHROPIC_API_KEY, and the address in ANTHROPIC_BASE_URL if that is set.

    \b
    Example:
      a2a guard init my-agent
    """
    from a2a_comms.guard.doctor import first_run

    if handler == scaffold.CLAUDE:
        first_run.require_claude()
    folder = folder.expanduser()
    written = scaffold.create(folder, handler, lacks_landlock=first_run.lacks_landlock())
    session.show(
        {"written": [str(each) for each in written]},
        [[each] for each in written],
        lambda: output.say(f"Wrote {', '.join(map(str, written))}."),
    )
    with open_broker(folder) as broker:
        broker.log.append("init", {}, redact=False)
        for line in () if session.json else [_OPTIONAL, *instructions(broker.policy.places.file)]:
            output.note(line)
        for warning in first_run.warnings(broker):
            output.warn(warning)
        if handler == scaffold.CLAUDE:
            first_run.try_program(broker)
    there = "" if folder.samefile(".") else f"cd {shlex.quote(str(folder))} && "
    session.hint(f"Next: {there}a2a guard serve")


@command()
@click.argument(
    "host", metavar="[claude|openclaw]", required=False, type=Word(["claude", "openclaw"])
)
@policy_option
def hooks(session: Session, host: str | None, policy_file: Path) -> None:
    """Say how to put your own agent under the guard, or print one host's settings.

    \b
    Example:
      a2a guard hooks
    """
    file = loading.load(policy_file).places.file
    settings = {"claude": for_claude(file), "openclaw": for_openclaw(file)}
    if host or session.json:
        output.print_json(settings[host] if host else settings)
    else:
        for line in instructions(file):
            output.say(line)


@command()
@policy_option
def doctor(session: Session, policy_file: Path) -> None:
    """Attack decoys from a real sandbox, and say which guarantees hold.

    The exit code is 1 if one fails. What is unavailable is not a failure.

    \b
    Example:
      a2a guard doctor
    """
    from a2a_comms.guard.doctor import FAILED, setup

    logging.disable(logging.WARNING)  # the self-test provokes refusals on purpose
    try:
        findings = list(setup.findings(policy_file))
    finally:
        logging.disable(logging.NOTSET)
    has_failed = any(each.result == FAILED for each in findings)
    raw = {"ok": not has_failed, "checks": [each._asdict() for each in findings]}
    session.show(raw, findings, lambda: layout.checks(findings))
    raise click.exceptions.Exit(int(has_failed))
