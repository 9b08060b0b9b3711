"""`a2a guard verify`: checks the log's chain, the watched files and handlers' claims."""

import re
from pathlib import Path
from typing import Any

import click

from a2a_comms import safe_text
from a2a_comms.cli.base import Group, pass_session
from a2a_comms.cli.guard._shared import open_broker, open_log, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.guard.broker.callers import Caller
from a2a_comms.guard.state.log import Head
from a2a_comms.guard.watchdog.snapshots import ABSENT
from a2a_comms.guard.watchdog.watchdog import watched_files
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.terminal import inputs, output

_COLOURS = {"false": "red", "unverifiable": "yellow"}


@click.group(cls=Group)
def verify() -> None:
    """Check what the guard keeps. The exit code is 1 if something is wrong.

    \b
    Example:
      a2a guard verify log
    """


@verify.command(cls=click.Command)  # here --profile names a guard profile, not a saved login
@click.argument("file", required=False)
@click.option(
    "--profile", default="operator", metavar="NAME", help="Whose rights. Default: operator."
)
@click.option("--contract", default="", metavar="ID", help="The one that `said` claims are about.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@policy_option
@pass_session
def claims(
    session: Session,
    file: str | None,
    profile: str,
    contract: str,
    as_json: bool,
    policy_file: Path,
) -> None:
    """Check the claims in FILE against the facts. The exit code is 1 if one is false.

    FILE, or - for stdin, holds a JSON list of claims. Without it, the claims of the last seven days
    are checked again.

    \b
    Example:
      echo '[{"kind": "file_exists", "path": "guard.toml"}]' | a2a guard verify claims -
    """
    from a2a_comms.guard.claims import verification

    session.json |= as_json
    with open_broker(policy_file) as broker:
        if file is None:
            output.note("Checking the last seven days' claims again. To read stdin, give -.")
            found = [now for _, now in verification.recheck(broker, None)]
        else:
            caller = Caller.for_command(broker, profile.strip())
            contract = contract.strip().lower()
            found = verification.check_all(caller, _read(file), contract, str(Path.cwd()))
    rows = [(each.result, safe_text.as_json(each.claim), each.detail) for each in found]

    def for_people() -> None:
        for result, claim, detail in rows:
            output.say(f"{result:<13}{claim} {detail}", _COLOURS.get(result))

    data = [each._asdict() for each in found]
    session.show({"data": data, "total": len(data)}, rows, for_people)
    if not found:
        session.hint("There are no claims to check.")
    if any(each.result == "false" for each in found):
        raise click.exceptions.Exit(1)


@verify.command()
@policy_option
def files(session: Session, policy_file: Path) -> None:
    """Compare each watched file with what you last accepted.

    \b
    Example:
      a2a guard verify files
    """
    with open_broker(policy_file, for_review=True) as broker:
        changed = {each.path: each.what for each in broker.watchdog.check()}
        broker.log.append("watch.verified", {"changed": list(map(str, changed))}, redact=False)
        rows = [
            (str(path), changed.get(path, "is still absent" if is_absent else "is unchanged"))
            for path, hooks_only in watched_files(broker.policy).items()
            for baseline in [broker.watchdog.baselines.get(path)]
            for is_absent in [baseline and baseline.digest == ABSENT]
            if path in changed or not (hooks_only and is_absent)
        ]

    def for_people() -> None:
        for path, what in rows:
            output.say(f"{path} {what}.", "red" if Path(path) in changed else None)

    data = [{"path": path, "what": what, "changed": Path(path) in changed} for path, what in rows]
    session.show({"data": data, "total": len(data)}, rows, for_people)
    if changed:
        session.hint("`a2a guard accept` shows the differences.")
        raise click.exceptions.Exit(1)


@verify.command()
@click.option("--head", metavar="SEQ:HASH", help="An earlier head, which the log must still have.")
@policy_option
def log(session: Session, head: str | None, policy_file: Path) -> None:
    """Name the first row that was edited, removed or moved, or print the head.

    A log that was rewritten whole, or cut short, shows only against a head kept elsewhere.

    \b
    Example:
      a2a guard verify log
    """
    given = re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", (head or "").strip().lower())
    if head is not None and not given:
        raise click.UsageError("--head takes SEQ:HASH, as this command prints it.")
    last = open_log(policy_file).verify(Head(int(given[1]), given[2]) if given else None)
    session.show(
        last._asdict(), [[str(last)]], lambda: output.say(f"The log is whole. Its head is {last}")
    )


def _read(file: str) -> list[Any]:
    source = inputs.source_name(file)
    match decoding.parse_json(inputs.read(file), source):
        case {"claims": list(given)} | list(given):
            return given
        case {"kind": _} as claim:
            return [claim]
    raise InvalidInput(f"{source} must hold a claim, or a list of claims.")
