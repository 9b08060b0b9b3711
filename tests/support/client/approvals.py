"""A person's decision on an approval."""

from uuid import UUID

import pytest

from contracts import approvals
from core.actors import Actor, Kind


@pytest.fixture
def decide(admin):
    person = Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True)
    return lambda id, approved=True, comment="", answer="": approvals.decide(
        person, UUID(id), approved=approved, comment=comment, answer=answer
    )
