"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page(name), re.MULTILINE | re.DOTALL)


def guide_blocks(name, languages):
    """Return a guide's examples, including those that are indented in a list."""
    return re.findall(rf"```(?:{languages})\n(.*?)```", page(f"docs/guides/{name}"), re.DOTALL)
