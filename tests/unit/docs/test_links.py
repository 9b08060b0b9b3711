"""Every link, heading and source path that the manual names exists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "client/README.md", *MANUAL]
SOURCE_FOLDERS = (
    "a2a|access|audit|client|contracts|core|deploy|docs|oversight|requirements|templates|tests"
    "|webhooks"
)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Returns the file and the anchor of each link within the repository."""
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    """Returns the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [(file, name) for file, name in links(page) if name and name not in anchors(file)] == []


@each_page
def test_source_paths_exist(page):
    folder_or_file = rf"(?:{SOURCE_FOLDERS})/[\w./-]*|\w+/[\w/]+\.(?:py|sql|md|txt)"
    paths = re.findall(rf"`({folder_or_file})`", page.read_text())

    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"

    assert set(MANUAL) - {index, *(file for file, _ in links(index))} == set()
