"""The commands of `a2a guard verify`: each module here holds the one of its name."""

import click

from a2a_comms.cli.guard._shared import Discovered


@click.group(cls=Discovered, package=__name__)
def verify() -> None:
    """Check what the guard keeps. The exit code is 1 if something is wrong.

    \b
    Example:
      a2a guard verify log
    """
