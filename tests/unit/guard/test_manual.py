import re

from a2a_comms.guard.checks import screen, secrets
from a2a_comms.guard.memory.entries import TYPES
from tests.support.manual.pages import ROOT

DOCS = ROOT / "docs"


def test_every_attack_names_a_test_that_exists():
    page = (DOCS / "internals/guard-attacks.md").read_text()
    _, _, *rows = re.findall(r"^\|.*", page, re.MULTILINE)
    files = [*ROOT.glob("tests/*/guard/test_*.py"), *ROOT.glob("tests/interop/hosts/test_*.py")]
    source = "".join(file.read_text() for file in files)
    named = [row.split("|")[-2].strip(" `") for row in rows]

    assert named
    assert [name for name in named if f"def {name}(" not in source] == []


def test_the_page_on_checks_has_every_label_format_and_kind_of_entry():
    page = (DOCS / "reference/guard-checks.md").read_text()

    assert f"{len(secrets.FORMATS)} formats" in page
    for kind, weight in screen.WEIGHTS.items():
        assert f"| `{kind}` | {weight} |" in page
    for kind, shape in TYPES.items():
        (row,) = re.findall(rf"^\| `{kind}` \|(.*)", page, re.MULTILINE)
        assert re.findall(r"`(\w+)`", row) == shape.fields
