"""Chooses the pages that cover a whole list, even one that changes meanwhile."""

from typing import TypeVar

from a2a_comms.sdk.models import Approval, Contract, Delivery, JobSummary, Message, Page, Task

LARGEST_PAGE = 100

Item = TypeVar("Item", Approval, Contract, JobSummary, Message, Task, Delivery)


class Paginator:
    """Fetch page `next_page` and hand it to `take`, until `next_page` is None."""

    def __init__(self) -> None:
        self.next_page: int | None = 1
        self._seen: set[str] = set()
        self._total = 0

    def take(self, page: Page[Item]) -> list[Item]:
        """Return the items not seen before, and choose the next page."""
        # A caller that accepts each proposal it is given shrinks the list that it is reading,
        # which moves unread items onto pages already read.
        departed = max(self._total - page.total, 0)
        self._total = page.total
        if departed and page.page > 1:
            first_unread = max((page.page - 1) * page.per_page - departed, 0)
            self.next_page = first_unread // page.per_page + 1
            return []
        more = page.data and page.page * page.per_page < page.total
        self.next_page = page.page + 1 if more else None
        fresh = [item for item in page.data if item.id not in self._seen]
        self._seen.update(item.id for item in fresh)
        return fresh
