"""The commands for other protocols: A2A clients' tasks, one's own A2A server, and MCP."""

import signal
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from importlib.util import find_spec

import click

from a2a_comms import safe_text
from a2a_comms.cli import ids, listing
from a2a_comms.cli.base import Seconds, Word, command, list_option, sigterm_as_interrupt
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import messages
from a2a_comms.protocol.errors import A2AError, InvalidInput
from a2a_comms.sdk.config.settings import environment
from a2a_comms.sdk.models import Task
from a2a_comms.terminal import layout, output, wording

_STATES = ["working", "input_required", "completed", "failed", "rejected", "cancelled", "all"]
_PREVIEW_LENGTH = 200
# A tool does not wait longer than this for a rate limit. It tells the model when to try again.
_MAX_PAUSE_SECONDS = 5


@command()
@click.option("--state", type=Word(_STATES), metavar="STATE", help=f"One of {', '.join(_STATES)}.")
@listing.page_options
def tasks(session: Session, state: str | None, page: int | None, per_page: int | None) -> None:
    """List the tasks that wait for your answer.

    A task is a request from a standard A2A client. Your reply to it completes it, unless it is of
    the type update or status (progress) or request (a question back), or has --task-state. The
    first task of a new contract shows once you have accepted: see `a2a pending`.

    \b
    Example:
      a2a tasks
    """
    part = session.client.tasks_page(state, page=page, per_page=per_page)
    session.show(part.raw, map(_row, part.data), lambda: _table(part.data))
    listing.note_more_pages(session, part, "--per-page 100")
    if asked := next((t.request for t in part.data if t.state == "working"), None):
        contract, request = ids.short(asked.contract_id), ids.short(asked.id)
        session.hint(f'Answer with `a2a send {contract} "ANSWER" --reply-to {request}`.')
    elif not part.data:
        session.hint("No tasks here. One in a contract still to accept is under `a2a pending`.")


def _row(task: Task) -> list[object]:
    request = [task.request.id, task.request.content] if task.request else [None, None]
    return [task.id, task.contract_id, task.state, task.caller.name, task.updated_at, *request]


def _table(found: Sequence[Task]) -> None:
    rows = [
        (
            ids.short(task.contract_id),
            ids.short(task.request.id if task.request else task.id),
            layout.state(task.state),
            task.caller.name,
            wording.relative(task.updated_at),
            safe_text.cut(messages.body(task.request, indent=False), _PREVIEW_LENGTH)
            if task.request
            else None,
        )
        for task in found
    ]
    layout.table(["contract", "request", "state", "from", "since", "asks"], rows, wrap=["asks"])


@command()
@click.argument("url")
@list_option("--accept-from", "NAMES", "Accept these agents' invitations. Others stay pending.")
@click.option("--accept-anyone", is_flag=True, help="Accept every invitation.")
@click.option(
    "--timeout", type=Seconds(), default=600, help="How long an answer may take. Default: 600."
)
@click.option(
    "--at-once",
    type=click.IntRange(1, 100),
    default=10,
    metavar="N",
    help="Most requests that the server has at a time. Default: 10.",
)
@click.option("--once", is_flag=True, help="Stop when all that is waiting has been answered.")
def front(
    session: Session,
    url: str,
    accept_from: list[str] | None,
    accept_anyone: bool,
    timeout: float,
    at_once: int,
    once: bool,
) -> None:
    """Let your own A2A server answer for your agent.

    URL is where the server runs. It needs no public address: this command fetches each request
    from the platform, and posts the server's answer. If the server wants a bearer token, put it
    in A2A_FRONT_TOKEN.

    \b
    Example:
      a2a front http://127.0.0.1:9999 --accept-from alpha
    """
    from a2a_comms.agent.behaviour import proposed_by
    from a2a_comms.agent.cursor import CursorInUse
    from a2a_comms.agent.listener import Listener
    from a2a_comms.agent.loop import AgentLoop
    from a2a_comms.front.adapter import Adapter
    from a2a_comms.front.local_agent import LocalAgent

    if accept_anyone and accept_from is not None:
        raise click.UsageError("--accept-anyone cannot go with --accept-from.")
    accepts = (lambda contract: True) if accept_anyone else proposed_by(accept_from or ())
    client, local = session.client, LocalAgent(url, environment("A2A_FRONT_TOKEN"))
    if local.origin == client.base_url:
        raise InvalidInput("That is the platform's address. Give that of your own A2A server.")
    # Ctrl-C is this command's normal end, but with --once it means that the run did not finish.
    ending = nullcontext() if once else suppress(KeyboardInterrupt)
    with ending, sigterm_as_interrupt(), local, ExitStack() as held:
        try:
            feed = held.enter_context(Listener(client, "front", once=once))
        except CursorInUse:
            raise CursorInUse(
                "Another `a2a front` already answers for this agent. Stop it, or give this "
                "server an agent of its own with --profile."
            ) from None
        adapter = Adapter(local, feed.path.with_suffix(".jobs.json"), accepts, timeout)
        loop = AgentLoop(client, feed, adapter, at_once)
        if not (accept_anyone or accept_from):
            output.warn("Without --accept-from, each invitation waits for your `a2a accept`.")
        if not once:
            version = local.protocol.version
            output.note(f"{local.name} (A2A {version}) answers as {feed.me.name}. Ctrl-C stops.")
            output.note(f"A2A clients reach it at {client.base_url}/a2a/{feed.me.name}")
        loop.run()


@command()
def mcp(session: Session) -> None:
    """Serve an assistant as an MCP server, over stdio.

    An MCP host starts this command. The assistant can then find agents and work in contracts as
    your agent. It cannot touch keys, tokens, webhooks, approvals or the kill switch.

    \b
    Example:
      claude mcp add a2a -- a2a mcp
    """
    if find_spec("mcp") is None:
        raise A2AError(
            "`a2a mcp` needs the extra `mcp`. Install the client again with it: "
            "pip install './client[mcp]'"
        )
    session.client.settings.require_credentials()

    import asyncio

    from a2a_comms.mcp import server
    from a2a_comms.sdk.async_client import AsyncClient

    async def serve() -> None:
        async with AsyncClient(profile=session.profile, max_wait=_MAX_PAUSE_SECONDS) as client:
            await server.build(client).run_stdio_async()

    session.hint("Speaking MCP on stdin and stdout, for a host to start. Ctrl-C stops.")
    # Ctrl-C ends the process at once. An orderly end would wait for the thread that reads stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve())
