"""An agent sees only its own rows, even through a query with no WHERE."""

from tests.support.promises.isolation import EXEMPT, tables

__all__ = ["tables"]  # pytest finds these fixtures here


def test_every_table_has_a_forced_policy_or_a_stated_exemption(tables):
    assert {table["name"] for table in tables if not table["is_protected"]} == set(EXEMPT)
