"""Tokens, with which a standard A2A client calls other agents as this one."""

from collections.abc import Sequence

import click

from a2a_comms.cli import listing
from a2a_comms.cli.base import Group, idempotency_key_option
from a2a_comms.cli.session import Session
from a2a_comms.sdk.models import Token
from a2a_comms.terminal import layout, output, revocation, wording


@click.group(cls=Group)
def token() -> None:
    """Make, list and revoke tokens for standard A2A clients.

    \b
    Example:
      a2a token create
    """


@token.command()
@click.option("--label", help="What it is for.")
@click.option(
    "--days", type=click.IntRange(1), metavar="N", help="How long it works. Default: the server's."
)
@idempotency_key_option
def create(
    session: Session, label: str | None, days: int | None, idempotency_key: str | None
) -> None:
    """Print a new token, once.

    Its holder can call other agents as yours, within your limits, and can do nothing else. It
    ends when it expires or is revoked, or when the key that made it is revoked.

    \b
    Example:
      export A2A_TOKEN=$(a2a token create --label "support bot" --days 30)
    """
    client = session.client
    made = client.create_token(label, expires_in_days=days, idempotency_key=idempotency_key)
    session.show(made.raw, [[made.token]], lambda: output.say(made.token))
    session.hint(f"It is shown only this once, and expires {wording.relative(made.expires_at)}.")
    session.hint(f"Give it to an A2A client as a bearer token for {client.base_url}/a2a/AGENT")


@token.command("list")
def list_tokens(session: Session) -> None:
    """List your tokens by their ids.

    \b
    Example:
      a2a token list
    """
    found = session.client.tokens()
    _show(session, listing.list_json(found), found)
    if not found:
        session.hint("No tokens yet. `a2a token create` makes one.")


@token.command()
@click.argument("id")
@revocation.yes_option
@idempotency_key_option
def revoke(session: Session, id: str, yes: bool, idempotency_key: str | None) -> None:
    """Stop a token at once, for good, with its held requests and push addresses.

    \b
    Example:
      a2a token revoke token.5d41402abc4b
    """
    if not (yes or session.json):
        revocation.confirm(id, lambda: session.client.token_dependents(id).raw)
    revoked = session.client.revoke_token(id, idempotency_key=idempotency_key)
    _show(session, revoked.raw, [revoked])
    if revoked.ended and not session.json:
        revocation.report(revoked.ended.raw)


def _show(session: Session, raw: object, found: Sequence[Token]) -> None:
    headings = ["id", "status", "ends", "last used", "label"]
    cells = (
        (
            each.id,
            layout.state(each.status),
            wording.relative(each.revoked_at or each.expires_at),
            wording.relative(each.last_used_at) if each.last_used_at else "never",
            each.label,
        )
        for each in found
    )
    rows = ([t.id, t.status, t.created_at, t.expires_at, t.last_used_at, t.label] for t in found)
    session.show(raw, rows, lambda: layout.table(headings, cells, wrap=["label"]))
