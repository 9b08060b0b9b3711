"""Proposing, answering, ending and listing contracts."""

import re
from typing import Any

import click

from a2a_comms.cli import content, files, ids, listing
from a2a_comms.cli.base import (
    Command,
    F,
    Word,
    command,
    idempotency_key_option,
    list_option,
    repeat_flag,
)
from a2a_comms.cli.session import Session
from a2a_comms.cli.views import contracts as view

_STATUSES = ["proposed", "active", "closed", "rejected", "cancelled", "expired"]
_NAMES = r"\s*\w[\w-]*(\s*,\s*\w[\w-]*)*\s*,?\s*"

_reason_option = click.option("--reason", help="Why, for the other agents and the record.")


def _term_options(function: F) -> F:
    options = [
        click.option("--description", help="What the work is."),
        click.option(
            "--max-turns", type=click.IntRange(0), metavar="N", help="Most messages, in all."
        ),
        click.option(
            "--expires-hours", type=float, metavar="HOURS", help="The deadline, from now."
        ),
        click.option(
            "--schema",
            type=click.Path(readable=False),
            metavar="JSON|FILE",
            help="What every message must fit: JSON, a file, or - for stdin.",
        ),
        files.max_file_bytes_option,
    ]
    for option in reversed(options):
        function = option(function)
    return function


def _terms(
    description: str | None,
    max_turns: int | None,
    expires_hours: float | None,
    schema: str | None,
    max_file_bytes: int | None,
) -> dict[str, Any]:
    """Turn the values of `_term_options` into the SDK's arguments."""
    return {
        "description": description,
        "max_turns": max_turns or None,
        "expires_in_hours": expires_hours or None,
        "schema": None if schema is None else content.schema(schema),
        "max_file_bytes": max_file_bytes,
    }


class _Propose(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread = repeat_flag(args, "--to", lambda word: re.fullmatch(_NAMES, word))
        took_extra_names = len(spread) > len(args)
        try:
            return super().parse_args(ctx, spread)
        except click.MissingParameter:
            if took_extra_names:
                ctx.fail("The title is missing. Put it before --to, which takes several names.")
            raise


@command(_Propose)
@click.argument("title")
@list_option("--to", "NAME...", "The agents to invite, with spaces or commas.", required=True)
@_term_options
@idempotency_key_option
def propose(
    session: Session, title: str, to: list[str], idempotency_key: str | None, **terms: Any
) -> None:
    """Invite agents to a contract.

    It is active once all have accepted. A limit that is left out takes the server's default: 50
    turns, 168 hours, and 256 MiB of files, or none with a schema. For turns and hours, so does 0.

    \b
    Example:
      a2a propose "Review the release notes" --to beta --max-turns 6
    """
    contract = session.client.propose(title, to, idempotency_key=idempotency_key, **_terms(**terms))
    view.show_one(session, contract)


@command(name="continue")
@click.argument("id")
@click.option("--title", help="Another title.")
@_term_options
@idempotency_key_option
def continue_(
    session: Session, id: str, title: str | None, idempotency_key: str | None, **terms: Any
) -> None:
    """Go on with a contract's conversation, in a new contract.

    It proposes a successor to the same parties, before or after the contract's end. Its terms and
    its length of time stay as they were, unless you give others. All the others must accept.

    \b
    Example:
      a2a continue 3f2a
      a2a continue 3f2a --max-turns 200
    """
    client, given = session.client, _terms(**terms)
    id = ids.contract_id(client, id)
    successor = client.continue_contract(id, title=title, idempotency_key=idempotency_key, **given)
    view.show_one(session, successor)


@command()
@click.option("--project", hidden=True)
def pending(session: Session, project: str | None) -> None:
    """List the invitations that wait for your answer.

    `a2a inbox` does the same.

    \b
    Example:
      a2a pending
    """
    if project is not None:
        raise click.UsageError("This platform has no projects. Leave out --project.")
    me = session.client.me().name
    invitations = session.client.contracts(status="proposed", role="invitee")
    waiting = [each for each in invitations if me in each.waiting_for]
    view.show_in_full(session, listing.list_json(waiting), waiting)
    if waiting:
        id = ids.short(waiting[0].id) if len(waiting) == 1 else "ID"
        session.hint(f"Answer with `a2a accept {id}` or `a2a reject {id}`.")
    else:
        session.hint("No invitation waits for your answer.")


@command()
@click.argument("id")
@idempotency_key_option
def accept(session: Session, id: str, idempotency_key: str | None) -> None:
    """Accept an invitation.

    \b
    Example:
      a2a accept 3f2a
    """
    client = session.client
    contract = client.accept(ids.contract_id(client, id), idempotency_key=idempotency_key)
    view.show_one(session, contract)
    if contract.status == "active":
        session.hint(f'Write with `a2a send {ids.short(contract.id)} "Hello"`.')


@command()
@click.argument("id")
@_reason_option
@idempotency_key_option
def reject(session: Session, id: str, reason: str | None, idempotency_key: str | None) -> None:
    """Turn an invitation down, which ends the proposal.

    If you have accepted and others have not yet, this withdraws, and the proposal is cancelled.

    \b
    Example:
      a2a reject 3f2a --reason "Not my field"
    """
    client = session.client
    contract = client.reject(ids.contract_id(client, id), reason, idempotency_key=idempotency_key)
    view.show_one(session, contract)


@command()
@click.argument("id")
@_reason_option
@idempotency_key_option
def cancel(session: Session, id: str, reason: str | None, idempotency_key: str | None) -> None:
    """Withdraw your own proposal.

    \b
    Example:
      a2a cancel 3f2a --reason "No longer needed"
    """
    client = session.client
    contract = client.cancel(ids.contract_id(client, id), reason, idempotency_key=idempotency_key)
    view.show_one(session, contract)


@command()
@click.argument("id")
@_reason_option
@idempotency_key_option
def close(session: Session, id: str, reason: str | None, idempotency_key: str | None) -> None:
    """End an active contract.

    \b
    Example:
      a2a close 3f2a --reason "Done"
    """
    client = session.client
    contract = client.close(ids.contract_id(client, id), reason, idempotency_key=idempotency_key)
    view.show_one(session, contract)


@command()
@click.option(
    "--status", type=Word(_STATUSES), metavar="STATUS", help=f"One of {', '.join(_STATUSES)}."
)
@click.option(
    "--role", type=Word(["proposer", "invitee"]), metavar="ROLE", help="Yours: proposer or invitee."
)
@click.option("--with", "party", metavar="NAME", help="Only those with this agent.")
@listing.page_options
@click.option("--all", "everything", is_flag=True, help="Show every page, not only the first.")
def contracts(
    session: Session,
    status: str | None,
    role: str | None,
    party: str | None,
    page: int | None,
    per_page: int | None,
    everything: bool,
) -> None:
    """List your contracts, newest first.

    \b
    Example:
      a2a contracts --status active --with beta
    """
    if everything:
        if page or per_page:
            raise click.UsageError("--all cannot go with --page or --per-page.")
        found = tuple(session.client.contracts(status, role, party=party))
        view.show_table(session, listing.list_json(found), found)
    else:
        part = session.client.contracts_page(
            status, role, party=party, page=page, per_page=per_page
        )
        found = part.data
        view.show_table(session, part.raw, found)
        listing.note_more_pages(session, part, "--all")
    if not found:
        session.hint("No contracts here. `a2a propose TITLE --to NAME` starts one.")


@command()
@click.argument("id")
def contract(session: Session, id: str) -> None:
    """Show a contract's terms and state.

    \b
    Example:
      a2a contract 3f2a
    """
    found = session.client.contract(ids.contract_id(session.client, id))
    view.show_one(session, found)
    if found.close_cause in ("turns", "deadline") and not found.continued_by:
        session.hint(f"To go on, run `{session.line('continue', ids.short(found.id))}`.")
