"""Checks the watched files."""

from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_broker, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output


@command()
@policy_option
def files(session: Session, policy_file: Path) -> None:
    """Compare each watched file with what you last accepted.

    \b
    Example:
      a2a guard verify files
    """
    from a2a_comms.guard.watchdog.snapshots import ABSENT
    from a2a_comms.guard.watchdog.watching import watched

    with open_broker(policy_file, for_review=True) as broker:
        changed = {each.path: each.what for each in broker.watchdog.check()}
        broker.log.append("watch.verified", {"changed": list(map(str, changed))}, redact=False)
        rows = [
            (str(path), changed.get(path, "is still absent" if is_absent else "is unchanged"))
            for path, hooks_only in watched(broker.policy).items()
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
