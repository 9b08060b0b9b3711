"""The rows of a job's waterfall: how far each is indented, and where its bar lies."""

from dataclasses import dataclass, field
from heapq import nlargest
from uuid import UUID

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from a2a.dashboard import states
from contracts.jobs.trees import Totals
from oversight.jobs.details import JobDetails
from oversight.jobs.outlines import Fold, Period, TaskLine

MAX_LEVEL = 8
MAX_OWN_PERIODS = 8
MAX_TICKS = 5
MIN_WIDTH = 0.8  # This percentage keeps the briefest task visible.

_STEPS = (
    *(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)),
    *(86_400 * days for days in (1, 2, 5, 10, 20, 50, 100)),
)
_UNITS = ((86_400, "d"), (3_600, "h"), (60, "m"), (1, "s"))
_BAR = '<rect class="{}" x="{}%" width="{}%" y="50%" height="12" rx="3"/>'


@dataclass(slots=True)
class Row:
    """A task, a fold, or the count of other teams' tasks."""

    level: int
    line: TaskLine | None = None
    fold: Fold | None = None
    hidden: Totals | None = None
    classes: str = ""
    bar: str = ""
    taken: str = ""
    approval_id: UUID | None = None
    guides: list[str] = field(default_factory=list)

    @property
    def indent(self) -> SafeString:
        return format_html_join("", '<i class="{}"></i>', zip(self.guides))

    @property
    def state_counts(self) -> str:
        counts = self.fold.states if self.fold else []
        parts = (f"{number:,} {state}" if counts[1:] else state for state, number in counts)
        return ", ".join(parts).replace("_", " ")


class Waterfall:
    def __init__(self, details: JobDetails, chosen_id: UUID | None) -> None:
        self._seconds = max(details.outline.seconds, 0.001)
        step = next((each for each in _STEPS if each * MAX_TICKS >= self._seconds), self._seconds)
        # The last label needs room to its right.
        moments = [n * step for n in range(MAX_TICKS) if n * step < 0.9 * self._seconds]
        self.ticks = [(self._percent(each), duration(each) if each else "0") for each in moments]
        lines = ((x,) for x, _ in self.ticks)
        self.grid = format_html_join("", '<line x1="{0}%" x2="{0}%" y2="100%"/>', lines)
        self.rows: list[Row] = []
        for line in details.outline.lines:
            if isinstance(line, Fold):
                self.rows.append(Row(line.level, fold=line, bar=self._bar(line.period, [])))
                continue
            self.rows.append(row := self._task_row(line))
            row.approval_id = details.approval_ids.get(line.node.task.id)
            if line.node.task.id == chosen_id:
                row.classes += " chosen"
            if line.node.hidden.tasks:
                self.rows.append(Row(line.level + 1, hidden=line.node.hidden))
        _add_guides(self.rows)
        self.has_folds = any(row.fold for row in self.rows)
        totals = details.tree.totals
        self.has_usage = totals.tokens is not None or totals.cost is not None

    def _task_row(self, line: TaskLine) -> Row:
        task, (start, end) = line.node.task, line.period
        tone, _ = states.style(task.state)
        return Row(
            line.level,
            line,
            classes="wait" if task.waiting_for else f"{tone} {task.state}",
            bar=self._bar(line.period, line.own_periods),
            taken=duration(end - start),
        )

    def _bar(self, period: Period, own_periods: list[Period]) -> SafeString:
        longest = nlargest(MAX_OWN_PERIODS, own_periods, key=lambda each: each[1] - each[0])
        parts = [("all", *self._place(period)), *(("own", *self._place(each)) for each in longest)]
        return format_html_join("", _BAR, parts)

    def _place(self, period: Period) -> tuple[float, float]:
        width = max(self._percent(period[1] - period[0]), MIN_WIDTH)
        return min(self._percent(period[0]), round(100 - width, 2)), width

    def _percent(self, seconds: float) -> float:
        return round(100 * seconds / self._seconds, 2)


def duration(seconds: float) -> str:
    """Word a length of time briefly, such as 40ms, 2.5s or 3m 20s."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 10:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    left, parts = round(seconds), list[str]()
    for size, unit in _UNITS:
        number, left = divmod(left, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return " ".join(parts[:2]).strip()


def _add_guides(rows: list[Row]) -> None:
    """Give each row the lines that join it to its parent, and those that pass it by."""
    continuing: set[int] = set()  # At these levels, a later row has the same parent.
    for row in reversed(rows):
        level = min(row.level, MAX_LEVEL)
        row.guides = ["pipe" if each in continuing else "" for each in range(1, level)]
        if level:
            row.guides.append("tee" if level in continuing else "elbow")
        continuing = {each for each in continuing if each < level} | {level}
