"""Listing, watching and stopping jobs."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from a2a_comms.cli import content, ids, listing
from a2a_comms.cli.base import Group, command, idempotency_key_option
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import jobs as view
from a2a_comms.protocol.errors import A2AError
from a2a_comms.sdk.models import Job
from a2a_comms.terminal import output

if TYPE_CHECKING:
    from a2a_comms.sdk.client import Client

_REFRESH_SECONDS = 1


@command()
@listing.page_options
def jobs(session: Session, page: int | None, per_page: int | None) -> None:
    """List the jobs in which you have a task, newest first.

    \b
    Example:
      a2a jobs
    """
    part = session.client.jobs_page(page=page, per_page=per_page)
    view.show_list(session, part)
    listing.note_more_pages(session, part, "--per-page 100")


class _ShowsByDefault(Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        is_named = args[0] in self.commands or ctx.resilient_parsing
        return super().resolve_command(ctx, args if is_named else ["show", *args])


@click.group(
    cls=_ShowsByDefault,
    subcommand_metavar="[COMMAND] ID",
    context_settings={"ignore_unknown_options": True},
)
def job() -> None:
    """Watch a job's tree of tasks, or stop the job.

    A job is a task and all that was delegated from it. ID is the job's, or that of one of its
    tasks. `a2a job ID` is short for `a2a job show ID`.

    \b
    Example:
      a2a job 5d1e
      a2a job stop 5d1e
    """


@job.command("show")
@click.argument("id")
@click.option("--once", is_flag=True, help="Print it as it is now, on a terminal too.")
def show_job(session: Session, id: str, once: bool) -> None:
    """Show a job's tasks and its budget.

    On a terminal it follows the job until that ends, and Ctrl-C leaves the job running. Tasks
    between other agents are only counted.

    \b
    Example:
      a2a job 5d1e
    """
    client = session.client
    found = client.job(ids.job_id(client, id))
    if once or session.json or not output.is_terminal() or found.state != "running":
        view.show(session, found)
        return
    try:
        view.show_live(_until_ended(client, found))
    except KeyboardInterrupt:
        stop = f" `a2a job stop {ids.short(found.id)}` stops it." if found.is_first_caller else ""
        session.hint(f"The job goes on.{stop}")


@job.command("stop")
@click.argument("id")
@click.option("--reason", metavar="TEXT", help="Why, for the record.")
@content.secret_option
@idempotency_key_option
def stop_job(
    session: Session, id: str, reason: str | None, allow_secret: bool, idempotency_key: str | None
) -> None:
    """Cancel every open task of a job that you started.

    Once this has returned, no task of the job opens, and no answer to one is taken.

    \b
    Example:
      a2a job stop 5d1e --reason "Wrong branch"
    """
    client = session.client
    if reason and not allow_secret:
        content.refuse_secrets(session, reason)
    stopped = client.stop_job(ids.job_id(client, id), reason, idempotency_key=idempotency_key)
    view.show(session, stopped)


def _until_ended(client: "Client", job: Job) -> Iterator[Job]:
    """Yield the job as it is each second, through any outage."""
    from a2a_comms.sdk.transport.retries import Outage

    outage, pause = Outage(), float(_REFRESH_SECONDS)
    yield job
    while job.state == "running":
        time.sleep(pause)
        try:
            job = client.job(job.id)
        except A2AError as error:
            pause = outage.short_pause_after(error)
        else:
            outage.end()
            pause = _REFRESH_SECONDS
            yield job
