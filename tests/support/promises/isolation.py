"""The tables that row-level security must cover."""

import pytest

# A table that is not here must have forced row-level security and a policy.
EXEMPT = {"django_migrations": "It lists the code's migrations, and holds nothing of anybody's."}


@pytest.fixture
def tables(instance):
    return instance.sql(
        "SELECT relname AS name, relrowsecurity AND relforcerowsecurity"
        " AND EXISTS (SELECT FROM pg_policy WHERE polrelid = class.oid) AS is_protected"
        " FROM pg_class class WHERE relkind IN ('r', 'p') AND relnamespace = 'public'::regnamespace"
    )
