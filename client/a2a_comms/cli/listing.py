"""What the paged commands share."""

from collections.abc import Sequence
from typing import Any

import click

from a2a_comms.cli.base import F
from a2a_comms.cli.session import Session
from a2a_comms.sdk.models import Model, Page
from a2a_comms.terminal import output


def page_options(function: F) -> F:
    size = click.option(
        "--per-page", type=click.IntRange(1, 100), metavar="N", help="Size of a page."
    )
    page = click.option("--page", type=click.IntRange(1), metavar="N", help="Show only this page.")
    return page(size(function))


def list_json(items: Sequence[Model]) -> dict[str, Any]:
    """Return the JSON of a complete list."""
    return {"data": [item.raw for item in items], "total": len(items)}


def note_more_pages(session: Session, page: Page[Any], how: str) -> None:
    if not session.json and page.page * page.per_page < page.total:
        output.note(
            f"Showing {len(page.data)} of {page.total}. For more: --page {page.page + 1}, or {how}."
        )
