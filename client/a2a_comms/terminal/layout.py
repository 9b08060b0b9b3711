"""Tables and blocks for a terminal. Only this module uses rich, which is slow to load.

Every value becomes a `Text`, which rich never reads as markup.
"""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from a2a_comms import safe_text

# The shape and the colour of each state.
_STATES = {
    "active": ("●", "green"),
    "ok": ("●", "green"),
    "held": ("●", "green"),
    "delivered": ("●", "green"),
    "approved": ("●", "green"),
    "completed": ("●", "green"),
    "working": ("○", "yellow"),
    "submitted": ("○", "yellow"),
    "input_required": ("◐", "yellow"),
    "pending": ("○", "yellow"),
    "proposed": ("○", "yellow"),
    "grace": ("◐", "yellow"),
    "suspended": ("◐", "yellow"),
    "unavailable": ("◐", "yellow"),
    "warning": ("◐", "yellow"),
    "rejected": ("✗", "red"),
    "denied": ("✗", "red"),
    "revoked": ("✗", "red"),
    "disabled": ("✗", "red"),
    "failed": ("✗", "red"),
    "failing": ("✗", "red"),
}
_ENDED = ("■", "dim")

Cell = str | Text | None


def state(word: str | None, *, like: str | None = None) -> Text | None:
    """Return a state with its shape and colour, or with those of the state `like`."""
    if word is None:
        return None
    shape, colour = _STATES.get(like or word, _ENDED)
    return Text(f"{shape} {safe_text.one_line(word)}", colour)


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]], wrap: Sequence[str]) -> None:
    """Print a table. The columns named in `wrap` fold when the terminal is narrow."""
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        grid.add_column(heading.upper(), no_wrap=heading not in wrap, overflow="fold")
    for row in rows:
        grid.add_row(
            *(c if isinstance(c, Text) else Text(safe_text.one_line(c or "")) for c in row)
        )
    Console().print(grid)


def details(title: str, sentence: str | None, facts: dict[str, Cell]) -> None:
    """Print one thing in full, leaving out the facts that have no value."""
    console = Console()
    console.print(Text(safe_text.one_line(title), "bold"))
    if sentence:
        console.print(Text(safe_text.one_line(sentence)))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in facts.items():
        if value:
            grid.add_row(label, value if isinstance(value, Text) else _paragraph(value))
    console.line()
    console.print(grid)


def quotation(author: str, remarks: str, body: str) -> None:
    """Print a peer's text with a bar before each line, so that none can pass for a heading."""
    console = Console()
    heading = (safe_text.one_line(author), "bold"), "  ", (safe_text.one_line(remarks), "dim")
    console.print(Text.assemble(*heading))
    for line in _paragraph(body).wrap(console, max(console.width - 2, 1), overflow="fold"):
        console.print(Text.assemble(("│ ", "dim"), line), soft_wrap=True)


def _paragraph(text: str) -> Text:
    return Text("\n".join(safe_text.lines(text)))
