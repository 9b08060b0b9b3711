"""The `a2a` command."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import click

from a2a_comms.cli import failures
from a2a_comms.cli.root import a2a
from a2a_comms.cli.session import Session
from a2a_comms.protocol.errors import A2AError
from a2a_comms.terminal import inputs


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    if arguments is None:
        _shorten_start_and_exit()
    if request := os.environ.get("_A2A_COMPLETE"):
        from click.shell_completion import shell_complete

        return shell_complete(a2a, {"obj": Session()}, "a2a", "_A2A_COMPLETE", request)

    words = list(sys.argv[1:] if arguments is None else arguments)
    session = Session()
    session.owns_the_process = arguments is None
    inputs.streams.clear()
    try:
        with a2a.make_context("a2a", words.copy(), obj=session) as context:
            a2a.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.UsageError as error:
        # Parsing may have stopped before it reached --json.
        return failures.report(error, session, as_json="--json" in words)
    except (A2AError, OSError, KeyboardInterrupt, click.Abort) as error:
        return failures.report(error, session, as_json=session.json)
    return 0


def _shorten_start_and_exit() -> None:
    """Speed up start and exit. This affects the whole process, so only do it in our own."""
    # httpx imports its own command line, with rich and pygments, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Importing makes many objects and little garbage, and a process that is ending need not tidy.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
