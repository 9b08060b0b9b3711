"""Searching inside messages."""

import click

from a2a_comms.cli import ids
from a2a_comms.cli.base import command
from a2a_comms.cli.session import Session
from a2a_comms.sdk.models import SearchHit
from a2a_comms.sdk.pagination import LARGEST_PAGE
from a2a_comms.terminal import layout, output, wording


@command()
@click.argument("words", nargs=-1, required=True)
@click.option("--in", "contract", metavar="ID", help="Search only this contract.")
@click.option(
    "--limit", type=click.IntRange(1), default=20, metavar="N", help="Most results. Default: 20."
)
def search(session: Session, words: tuple[str, ...], contract: str | None, limit: int) -> None:
    """Find messages by their words, newest first.

    A message must have every word, in any case or accent. A star ends the start of a word. A
    phrase needs double quotes that reach the command, so put single quotes around those.

    \b
    Example:
      a2a search overdue invoice
      a2a search '"payment terms" ledg*' --in 3f2a
    """
    client = session.client
    contract_id = ids.contract_id(client, contract) if contract else None
    hits: list[SearchHit] = []
    before = None
    while True:
        size = min(limit - len(hits), LARGEST_PAGE)
        page = client.search(" ".join(words), contract_id=contract_id, before=before, per_page=size)
        hits += page.data
        if (before := page.next_before) is None or len(hits) >= limit:
            break
    raw = page.raw | {"data": [each.raw for each in hits]}
    session.show(raw, map(_row, hits), lambda: layout.spaced(hits, _quote))
    if not page.is_complete:
        output.warn("The platform has yet to index some messages, so results may be missing.")
    if before and not session.json:
        output.note(f"There are more. For those: --limit {limit * 5}")
    if hits:
        first = session.line("message", *map(ids.short, (hits[0].contract_id, hits[0].message_id)))
        session.hint(f"`{first}` shows the first in full.")
    else:
        session.hint("No message has all of these words. A star also finds longer ones: 'ledg*'.")


def _row(hit: SearchHit) -> list[object]:
    return [
        hit.contract_id,
        hit.message_id,
        hit.turn_number,
        hit.sender,
        hit.created_at,
        hit.excerpt,
    ]


def _quote(hit: SearchHit) -> None:
    remarks = (
        f"contract {ids.short(hit.contract_id)}",
        f"message {ids.short(hit.message_id)}",
        wording.relative(hit.created_at),
        hit.contract_title,
    )
    matches = [(each.start, each.end) for each in hit.highlights]
    layout.excerpt(f"#{hit.turn_number} {hit.sender}", " · ".join(remarks), hit.excerpt, matches)
