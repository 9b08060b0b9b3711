"""How the time to show a hostile text grows with its length, and what it costs beside prose."""

from functools import partial

from a2a.dashboard import content
from a2a.dashboard.markdown import highlighting
from tests.bench.timing import interleaved

SHORT, LONG = 10_000, 100_000
ORDINARY = """\
## Findings

The **total** differs in `ledger.csv`, see [the report](https://example.com/report).

- Invoice 17 was booked twice.
- Invoice 23 has no date.

| Invoice | Amount |
|---|--:|
| 17 | 120.00 |

```python
def total(rows):
    return sum(row["amount"] for row in rows)  # in cents
```

"""


def repeated(unit, start=""):
    return lambda length: start + unit * (length // len(unit))


HOSTILE = {
    "nested quotes": repeated(">"),
    "nested lists": repeated("- "),
    "lazy quotes": repeated("> # a\nb\n"),
    "brackets": repeated("[" * 15 + "a" + "]" * 15),
    "open links": repeated("[a]("),
    "links": repeated("<a@b.c>"),
    "emphasis": repeated("*a_ **b "),
    "references": lambda length: f"[a]: /{'b' * (length // 2)}\n\n" + "[a]" * (length // 6),
    "short rows": repeated("a\n", "|a" * 200 + "\n" + "|-" * 200 + "\n"),
    "wide rows": repeated("a|b\n-|-\n-|-|-\n"),
    "spaces in C": repeated("a" + " " * 99, "```c\n"),
    "open strings in R": repeated('"' + "a<" * 999, "```r\n"),
}
# Each of these fills a lexer's window, with runs just too short to be left plain.
CODE = [*"\"'/\\<{$", "a\n", '"\\', "a" + " " * 99, "a" + "\n" * 99, "<<" + "a" * 199, "a a(", "/*"]


def seconds(*texts):
    return interleaved(3, *(partial(content.of_text, each) for each in texts))


def ratios():
    [ordinary] = seconds(repeated(ORDINARY)(LONG))
    figures, slowest, largest = {"ordinary, 100,000 characters, ms": ordinary * 1000}, 0, 0
    for name, make in HOSTILE.items():
        short, long = seconds(make(SHORT), make(LONG))
        figures[f"{name}, 10 times longer"] = long / short
        slowest = max(slowest, long)
        largest = max(largest, len(content.of_text(make(LONG)).parts[0].markdown or ""))
    windows = [
        repeated(unit, f"~~~{language}\n")(highlighting.WINDOW)
        for language in highlighting.LANGUAGES
        for unit in CODE
    ]
    return figures | {
        "slowest hostile / ordinary": slowest / ordinary,
        "largest HTML / its source": largest / LONG,
        "slowest window of any lexer, ms": max(seconds(*windows)) * 1000,
    }
