"""A task's usage over all its runs, and how much of that the platform has been told."""

import threading
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from a2a_comms.sdk import usage
from a2a_comms.sdk.models import Usage

_MOST: dict[str, int | Decimal] = {"tokens": usage.MAX_TOKENS, "cost": usage.MAX_COST}


class UsageTotal:
    """Threads may share it. A part that nobody has reported is left out, and is not 0."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._total: dict[str, Decimal] = {}
        self._sent: dict[str, Decimal] = {}

    def add(self, tokens: int | None = None, cost: Decimal | str | None = None) -> None:
        with self._lock:
            for name, more in _parts({"tokens": tokens, "cost": cost}).items():
                total = usage.EXACT.add(self._total.get(name, 0), more)
                self._total[name] = min(total, Decimal(_MOST[name]))

    def raise_to(self, known: Usage) -> None:
        """Start from what the platform has, which is what the task's earlier runs reported."""
        parts = _parts({"tokens": known.tokens, "cost": known.cost})
        with self._lock:
            _keep_greatest(self._total, parts)
            _keep_greatest(self._sent, parts)

    def note_sent(self, sent: Mapping[str, Any] | None) -> None:
        with self._lock:
            _keep_greatest(self._sent, _parts(sent or {}))

    def unsent(self) -> dict[str, int | str] | None:
        """Return the total as JSON, or None if the platform has all of it."""
        with self._lock:
            if self._total == self._sent:
                return None
            return {
                name: int(amount) if name == "tokens" else usage.cost_text(amount)
                for name, amount in self._total.items()
            }


def _parts(given: Mapping[str, Any]) -> dict[str, Decimal]:
    return {name: Decimal(amount) for name, amount in given.items() if amount is not None}


def _keep_greatest(kept: dict[str, Decimal], parts: Mapping[str, Decimal]) -> None:
    kept.update({name: max(amount, kept.get(name, amount)) for name, amount in parts.items()})
