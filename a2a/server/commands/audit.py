"""`a2a-server audit`"""

from typing import Any
from uuid import UUID

import click

from a2a.server.commands import shell
from a2a_comms.cli import output
from access import agents
from audit import trail

_FOR_A_PERSON = ("at", "action", "actor_name", "contract_id", "details")
_ALL = (
    "id", "at", "action", "actor_kind", "actor_name", "actor_id", "key_id", "address",
    "request_id", "agent_id", "contract_id", "details",
)  # fmt: skip


@click.group()
def audit() -> None:
    """Read the audit trail."""


@audit.command("list", epilog="Example: a2a-server audit list --agent alpha --limit 20")
@click.option("--agent", help="Only what this agent did, or what was done to it.")
@click.option("--contract", type=click.UUID, help="Only this contract.")
@click.option("--request-id", help="Only this request, by its X-Request-Id.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@shell.json_option
def list_(
    agent: str | None, contract: UUID | None, request_id: str | None, limit: int, as_json: bool
) -> None:
    """Show the latest entries, oldest first. A pipe and --json get every field."""
    actor = shell.actor()
    wanted: dict[str, Any] = {
        "agent_id": agent and agents.get(actor, agent).id,
        "contract_id": contract,
        "request_id": request_id and request_id.strip().lower(),
    }
    entries = trail.latest(actor, limit, **{name: each for name, each in wanted.items() if each})
    columns = _FOR_A_PERSON if output.is_terminal() and not as_json else _ALL
    rows = [{name: getattr(entry, name) for name in columns} for entry in entries]
    shell.show_rows(rows, as_json, if_empty="No entry matches.")
