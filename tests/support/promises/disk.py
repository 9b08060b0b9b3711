"""Filling an agent's allowance of storage, and measuring it."""

import secrets

USUAL = {"requests_per_minute": 60}


def noise(size):
    """Text that PostgreSQL cannot compress."""
    return secrets.token_urlsafe(size)[:size]


def bytes_of(instance, agents):
    """The size of every row, in any table, that names one of these agents or their contracts."""
    ids = [agent.id for agent in agents]
    ids += instance.column("SELECT id::text FROM contracts_contract WHERE party_ids && %s", ids)
    tables = instance.sql(
        "SELECT table_name, array_agg(column_name::text) AS columns FROM information_schema.columns"
        " WHERE table_schema = 'public' AND data_type = 'uuid' GROUP BY 1"
    )
    return sum(
        instance.column(
            f"SELECT coalesce(sum(length(row::text)), 0) FROM {table['table_name']} row"
            f" WHERE ARRAY[{', '.join(table['columns'])}] && %s::uuid[]",
            ids,
        )[0]
        for table in tables
    )


def long_profile(agent, _):
    return agent.patch("/agents/me", {"block": [secrets.token_hex(22) for _ in range(1000)]})
