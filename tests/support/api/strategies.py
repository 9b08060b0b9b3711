"""Hypothesis strategies for JSON."""

from hypothesis import strategies as st


def json_values(keys, strings):
    scalars = st.none() | st.booleans() | st.integers(-2, 2) | strings
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=12,
    )
