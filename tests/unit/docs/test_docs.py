"""The manual's tables list what the product has."""

import re

from a2a.http.errors import STATUS
from audit.actions import Action
from tests.support.manual.pages import page
from webhooks.feed import EventName


def test_every_setting_is_listed_with_its_default():
    source = page("a2a/settings.py")
    rows = dict(
        re.findall(r"^\| `(\w+)` \| ([^|]*) \|", page("docs/reference/settings.md"), re.MULTILINE)
    )
    numbers = re.findall(r'env\.integer\(\s*"(\w+)", ([0-9_]+)', source)

    assert set(rows) - {"A2A_DATA_DIR", "A2A_CACHE_DIR"} == set(
        re.findall(r'env\.\w+\(\s*"(\w+)"', source)
    )
    assert len(numbers) > 15
    assert [(name, rows[name]) for name, _ in numbers] == [
        (name, f"{int(n):,}") for name, n in numbers
    ]


def test_every_code_action_and_event_is_explained():
    assert [
        c
        for c, status in STATUS.items()
        if not re.search(rf"\| {status} \|.*`{c}`", page("docs/reference/api.md"))
    ] == []
    assert [each for each in Action if f"`{each}`" not in page("docs/reference/audit.md")] == []
    assert [each for each in EventName if f"`{each}`" not in page("docs/reference/events.md")] == []
