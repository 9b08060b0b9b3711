"""A job's budget and a task's usage, as requests give them. sql/31_jobs.sql enforces them."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from django.conf import settings
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from contracts.models import BudgetPart
from core.exact_json import Number
from core.refusals import Code, Refusal, quoted
from core.serializers import OPTIONAL, Input, Integer, Object

_DECIMAL = re.compile(r"[0-9]{1,10}(\.[0-9]{1,18})?")
_SPENT = {
    BudgetPart.MAX_TASKS: "it has {limit} tasks, which is its max_tasks",
    BudgetPart.MAX_DEPTH: "this task would lie deeper than its max_depth of {limit} levels",
    BudgetPart.MAX_TOKENS: "its agents report that they have reached its max_tokens of {limit}",
    BudgetPart.MAX_COST: "its agents report that they have reached its max_cost of {limit}",
}


class Budget(NamedTuple):
    """An `a2a.budget`. Its defaults are the operator's."""

    max_tasks: int = settings.A2A_JOB_MAX_TASKS
    max_depth: int = settings.A2A_JOB_MAX_DEPTH
    max_tokens: int | None = settings.A2A_JOB_MAX_TOKENS
    max_cost: Decimal | None = settings.A2A_JOB_MAX_COST


DEFAULT = Budget()


class Amount(serializers.CharField):
    """An amount of money. A JSON number is read by its digits too, so it loses none."""

    def __init__(self, highest: Decimal | int, *, or_zero: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._highest, self._or_zero = highest, or_zero

    def run_validation(self, data: Any = None) -> Any:
        is_absent, data = self.validate_empty_values(data)
        if is_absent:
            return data
        digits = data.text if isinstance(data, Number) else str(data).strip()
        amount = Decimal(digits) if _DECIMAL.fullmatch(digits) else None
        if amount is None or amount > self._highest or not (amount or self._or_zero):
            lowest = "at least" if self._or_zero else "above"
            raise ValidationError(
                f'must be a decimal such as "0.25", {lowest} 0 and at most {self._highest}, '
                "with up to 18 decimals"
            )
        return amount


class _Amounts(Input):
    # An unknown member is refused, since a limit or a cost must never be silently dropped.

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        given = Object().to_internal_value(data)
        self.refuse_typos(given)
        if unknown := [name for name in given if name not in self.fields]:
            raise ValidationError(f"has no {quoted(unknown[0])}, only {', '.join(self.fields)}")
        values = super().to_internal_value(given)
        return {name: value for name, value in values.items() if value is not None}


class BudgetInput(_Amounts):
    max_tasks = Integer(1, settings.A2A_JOB_MAX_TASKS, help_text="The first counts.", **OPTIONAL)
    max_depth = Integer(1, settings.A2A_JOB_MAX_DEPTH, help_text="The first is at 1.", **OPTIONAL)
    max_tokens = Integer(1, settings.A2A_JOB_MAX_TOKENS or settings.MAX_TOKENS, **OPTIONAL)
    max_cost = Amount(settings.A2A_JOB_MAX_COST or settings.MAX_COST, **OPTIONAL)


class UsageInput(_Amounts):
    tokens = Integer(0, settings.MAX_TOKENS, **OPTIONAL)
    cost = Amount(settings.MAX_COST, or_zero=True, help_text=settings.A2A_CURRENCY, **OPTIONAL)


class WithBudget(Input):
    budget = BudgetInput(help_text="For the job that this task starts.", **OPTIONAL)


_WITH_BUDGET = WithBudget()


def read(given: Mapping[str, Any]) -> Budget:
    return Budget(**_WITH_BUDGET.read({"budget": given})["budget"])


class BudgetSpent(Refusal):
    def __init__(self, part: str, limit: str) -> None:
        why = _SPENT[BudgetPart(part)].format(limit=limit)
        message = f"This job's budget is spent: {why}. Its open tasks can still answer."
        super().__init__(Code.BUDGET_SPENT, message, limit=part)
