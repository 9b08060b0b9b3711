"""`a2a guard accept`: takes changed files as the watchdog's new baseline."""

import difflib
from pathlib import Path
from typing import TYPE_CHECKING

import click

from a2a_comms import safe_text
from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.protocol import decoding
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.terminal import output

if TYPE_CHECKING:
    from a2a_comms.guard.broker.core import Broker
    from a2a_comms.guard.watchdog.watchdog import Change

_COLOURS = {"+": "green", "-": "red"}


@command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Do not ask, even on a terminal.")
@policy_option
def accept(session: Session, file: Path | None, yes: bool, policy_file: Path) -> None:
    """Show how the watched files have changed, and accept that.

    Until then no handler starts, and the guard keeps to the policy that it had.

    \b
    Example:
      a2a guard accept guard.toml
    """
    asks = not (yes or session.json) and output.is_interactive()
    accepted = []
    with open_broker(policy_file, for_review=True) as broker:
        changes = broker.watchdog.check()
        if file:
            path = _watched_path(broker, file)
            changes = [each for each in changes if each.path == path]
        for change in changes:
            lines = _difference(broker, change)
            if not session.json:
                output.tolerate_unencodable_text()
                output.say(f"{change}.")
                for line in lines:
                    output.say(line, _COLOURS.get(line[:1]))
            if not asks or click.confirm("Accept it?"):
                broker.watchdog.accept(change)
                accepted.append(
                    {"path": str(change.path), "what": change.what, "difference": lines}
                )
        left = broker.watchdog.check()
    if session.json:
        output.print_json({"accepted": accepted, "remaining": [str(each.path) for each in left]})
    else:
        done = f"Accepted {len(accepted)} of {len(changes)}." if changes else "Nothing has changed."
        output.note(f"{done} Still to review: {'; '.join(map(str, left))}." if left else done)
    if len(accepted) < len(changes):
        raise click.exceptions.Exit(1)


def _watched_path(broker: "Broker", file: Path) -> Path:
    from a2a_comms.guard.policy.places import real
    from a2a_comms.guard.watchdog.watchdog import watched_files

    known = {real(each.parent) / each.name: each for each in watched_files(broker.policy)}
    for given in (file.expanduser(), broker.policy.places.folder / file):
        if found := known.get(real(given.parent) / given.name):
            return found
    raise InvalidInput(f"{file} is not watched. `a2a guard verify files` lists those that are.")


def _difference(broker: "Broker", change: "Change") -> list[str]:
    before = broker.watchdog.baselines.get(change.path)
    if not before or before.content is None or change.now.content is None:
        return ["The difference is not kept for this file. Read it before you accept it."]
    old, new = (
        safe_text.lines(decoding.from_utf8(each, "replace").rstrip("\r\n")) if each else []
        for each in (before.content, change.now.content)
    )
    return list(difflib.unified_diff(old, new, "accepted", "now", lineterm=""))
