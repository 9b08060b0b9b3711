"""`a2a guard log`: shows the guard's log."""

from datetime import datetime
from pathlib import Path

import click

from a2a_comms import safe_text
from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import open_log, policy_option
from a2a_comms.cli.session import Session
from a2a_comms.terminal import output, wording


def _since(ctx: click.Context, param: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    if moment := wording.parse_time(value):
        return moment
    raise click.BadParameter("Give a time such as 2027-01-15T08:00, or 30m, 2h or 7d.")


@command()
@click.option("--correlation", metavar="ID", help="All that followed from one message.")
@click.option("--kind", metavar="KIND", help="Such as verdict, run, request or message.in.")
@click.option("--since", metavar="TIME", callback=_since, help="A time, or 30m, 2h or 7d ago.")
@policy_option
def log(
    session: Session,
    correlation: str | None,
    kind: str | None,
    since: datetime | None,
    policy_file: Path,
) -> None:
    """Show what the guard has seen and decided, oldest first.

    \b
    Example:
      a2a guard log --kind verdict --since 2h
    """
    correlation, kind = ((each or "").strip().lower() for each in (correlation, kind))
    entries = open_log(policy_file).entries(correlation, kind, since)
    if session.json:
        output.print_json({"data": (found := list(entries)), "total": len(found)})
    elif output.is_terminal():
        output.tolerate_unencodable_text()
        for each in entries:
            at = f"{datetime.fromisoformat(each['at']).astimezone():%b %d %H:%M:%S}"
            body = safe_text.as_json(each["body"])
            output.say(f"{at}  {each['correlation_id'][:8]:<8}  {each['kind']:<17} {body}")
    else:
        columns = ("seq", "at", "kind", "session", "correlation_id", "body")
        output.print_rows([each[name] for name in columns] for each in entries)
