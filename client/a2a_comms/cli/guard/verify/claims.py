"""Checks claims on demand."""

from pathlib import Path
from typing import Any

import click

from a2a_comms import safe_text
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.terminal import inputs, output

_COLOURS = {"false": "red", "unverifiable": "yellow"}


@click.command()
@click.argument("file", required=False)
@click.option(
    "--profile", default="operator", metavar="NAME", help="Whose rights. Default: operator."
)
@click.option("--contract", default="", metavar="ID", help="The one that `said` claims are about.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@policy_option
@click.pass_obj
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
    from uuid import uuid4

    from a2a_comms.guard.broker.callers import Caller
    from a2a_comms.guard.claims import checking
    from a2a_comms.guard.state.sessions import RUN

    session.json |= as_json
    with open_broker(policy_file) as broker:
        if file is None:
            output.note("Checking the last seven days' claims again. To read stdin, give -.")
            found = [now for _, now in checking.recheck(broker, None)]
        else:
            broker.profile(profile := profile.strip())
            caller = Caller(broker, broker.sessions.open(profile, RUN).id, str(uuid4()))
            found = checking.check_all(
                caller, _read(file), contract.strip().lower(), str(Path.cwd())
            )
    rows = [(each.result, safe_text.as_json(each.claim), each.detail) for each in found]

    def for_people() -> None:
        for result, claim, detail in rows:
            output.say(f"{result:<13}{claim} {detail}", _COLOURS.get(result))

    session.show(
        {"data": [each._asdict() for each in found], "total": len(found)}, rows, for_people
    )
    if not found:
        session.hint("There are no claims to check.")
    if any(each.result == "false" for each in found):
        raise click.exceptions.Exit(1)


def _read(file: str) -> list[Any]:
    source = inputs.source_name(file)
    match decoding.parse_json(inputs.read(file), source):
        case {"claims": list(given)} | list(given):
            return given
        case {"kind": _} as claim:
            return [claim]
    raise InvalidInput(f"{source} must hold a claim, or a list of claims.")
