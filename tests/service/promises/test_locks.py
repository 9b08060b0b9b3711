"""Locks are taken through one helper, which refuses an order that could deadlock."""

from uuid import UUID

import pytest

from contracts.models import Contract
from core import locks
from core.scopes import system_scope


def test_a_lock_that_comes_too_late_is_refused(alpha, beta):
    contract = Contract.objects.filter(id=alpha.agree(beta))

    with system_scope():
        locks.agents(UUID(alpha.id))
        locks.feeds([UUID(alpha.id)])
        locks.agents(UUID(alpha.id))  # It holds this one already.
        assert locks.rows(contract, skip_locked=True)  # This cannot wait.
        with pytest.raises(locks.OutOfOrder, match="on agent must be taken before one on feed"):
            locks.agents(UUID(beta.id))
        with pytest.raises(locks.OutOfOrder, match=r"on contracts\.Contract must"):
            locks.rows(contract)

    with system_scope():
        assert locks.rows(contract)


def test_rows_are_locked_in_the_order_of_their_ids(alpha, beta):
    ids = [UUID(alpha.propose(beta)) for _ in range(6)]

    with system_scope():
        locked = locks.rows(Contract.objects.filter(id__in=ids).order_by("-id"))

    assert [contract.id for contract in locked] == sorted(ids)
