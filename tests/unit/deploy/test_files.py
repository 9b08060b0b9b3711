"""The files in deploy/, as far as they can be checked without their tools."""

import re

from tests.support.manual.pages import ROOT

DEPLOY = ROOT / "deploy"


def test_no_sql_gives_a_keyword_in_place_of_a_roles_name():
    """Some versions of Supabase's PostgreSQL crash on that."""
    keyword = r"\b(TO|FROM|BY|ROLE|USER|OWNER|AUTHORIZATION)\s+(CURRENT_(USER|ROLE)|SESSION_USER)\b"
    packages = [each.parent for each in ROOT.glob("*/__init__.py") if each.parent.name != "tests"]
    sources = [
        file
        for folder in (DEPLOY, *packages)
        for file in folder.rglob("*")
        if file.suffix in (".sql", ".py", ".yaml")
    ]

    assert {DEPLOY / "roles.sql", ROOT / "core/schema/rules.py"} <= set(sources)
    assert [each for each in sources if re.search(keyword, each.read_text(), re.IGNORECASE)] == []
