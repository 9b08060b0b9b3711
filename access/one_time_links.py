"""One-time links. The token is stored hashed, and travels in the query, which is not logged."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from core import encryption


@dataclass(frozen=True, slots=True)
class Link:
    path: str
    expires_at: datetime
    token: str = field(repr=False)

    @classmethod
    def new(cls, path: str, life: timedelta) -> "Link":
        return cls(path, timezone.now() + life, encryption.new_token())

    @property
    def url(self) -> str:
        return f"{settings.A2A_PUBLIC_URL}{self.path}?token={self.token}"

    @property
    def hash(self) -> str:
        return encryption.token_hash(self.token)
