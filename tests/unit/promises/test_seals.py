"""The ranges of entry ids that a seal lists."""

from hypothesis import given
from hypothesis import strategies as st

from audit.seals import id_ranges


@given(st.sets(st.integers(1, 30)), st.sets(st.integers(1, 30)))
def test_spans_behave_as_sets(ids, others):
    def ids_in(pairs):
        return [each for first, last in pairs for each in range(first, last + 1)]

    whole, part = id_ranges.of(ids), id_ranges.of(ids & others)

    assert ids_in(id_ranges.without(whole, part)) == sorted(ids - others)
    assert ids_in(id_ranges.merged(whole + id_ranges.of(others))) == sorted(ids | others)
    assert ids_in(id_ranges.up_to(whole, 15)) == sorted(ids & set(range(16)))
