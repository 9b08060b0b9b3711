"""Tries the sandbox."""

import logging
from pathlib import Path

import click

from a2a_comms.cli.base import command
from a2a_comms.cli.guard._shared import policy_option
from a2a_comms.cli.session import Session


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

    logging.disable(logging.WARNING)  # the trial's refusals are meant
    try:
        findings = list(setup.findings(policy_file))
    finally:
        logging.disable(logging.NOTSET)
    has_failed = any(each.result == FAILED for each in findings)

    def for_people() -> None:
        from a2a_comms.terminal import layout

        rows = [(each.check, layout.state(each.result), each.detail) for each in findings]
        layout.table(["check", "result", "detail"], rows, wrap=["detail"])

    checks = [each._asdict() for each in findings]
    session.show({"ok": not has_failed, "checks": checks}, findings, for_people)
    raise click.exceptions.Exit(int(has_failed))
