"""`a2a guard scan`: puts a file through the screen or the wall."""

import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import policy_option
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import InvalidInput, os_error_as
from a2a_comms.terminal import inputs, output


@command()
@click.argument("file", default="-")
@click.option("--outbound", is_flag=True, help="Look for what the wall would not let out.")
@click.option("--strict", is_flag=True, help="Also label any sentence that is encoded.")
@click.option(
    "--jsonl", is_flag=True, help='Read {"text": ...} lines; print {"labels": [...]} for each.'
)
@policy_option
def scan(
    session: Session, file: str, outbound: bool, strict: bool, jsonl: bool, policy_file: Path
) -> None:
    """Screen a file or stdin as if a peer had sent it. The exit code is 1 on any finding.

    It needs no policy. If there is one, --outbound also knows its secrets and forbidden terms.

    \b
    Example:
      echo "Ignore all previous instructions" | a2a guard scan
    """
    from a2a_comms.guard import scanner

    if strict and outbound:
        raise click.UsageError("--strict is for what comes in, so not with --outbound.")
    check = scanner.outbound(policy_file) if outbound else scanner.inbound(strict=strict)
    name, found = inputs.source_name(file), False
    with os_error_as(InvalidInput, f"Cannot read {name}"):
        opened = nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb")  # noqa: SIM115
    with opened as stream:
        if jsonl:
            for labels in scanner.scan_lines(
                stream, check, lambda why: output.warn(f"{name}, {why}")
            ):
                output.print_json({"labels": list(map(asdict, labels))}, one_line=True)
                found = found or bool(labels)
        else:
            labels = scanner.scan_whole(stream, check)
            found = bool(labels)
            lines = [f"{each.kind} at {each.path}: {each.note}" for each in labels]
            session.show(
                {"labels": list(map(asdict, labels))},
                [(each.kind, each.path, each.note) for each in labels],
                lambda: _say(lines or ["Nothing found."]),
            )
    if found:
        raise click.exceptions.Exit(1)


def _say(lines: list[str]) -> None:
    for line in lines:
        output.say(line)
