from functools import cached_property
from typing import Any, TypeVar
from uuid import uuid4

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Func, Q
from django.db.models.lookups import IsNull
from django.utils import timezone

from core import db


def key_context(key_id: str) -> str:
    return f"key {key_id}"


def answer_context(idempotency: bytes | memoryview | None) -> str:
    return f"answer {(idempotency or b'').hex()}"


class Team(models.Model):
    """The operators who own some agents together."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    name = models.TextField(unique=True)
    created_at = models.DateTimeField(default=timezone.now)


class Operator(models.Model):
    """A person who can sign in to the dashboard."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    name = models.TextField(unique=True)
    password = models.TextField()  # a salted hash
    is_admin = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    teams = models.ManyToManyField(Team, through="Membership", related_name="operators")
    created_at = models.DateTimeField(default=timezone.now)

    # The secret is there from the start of setting up. It counts once a code has confirmed it.
    encrypted_totp_secret = models.TextField(null=True)
    has_totp = models.BooleanField(default=False, db_default=False)
    totp_sign_in_id = models.UUIDField(null=True)  # the one that began to set it up
    wrong_codes_at = ArrayField(models.DateTimeField(), default=list, db_default=[])
    last_totp_step = models.BigIntegerField(default=0, db_default=0)  # a code works once
    recovery_hashes = ArrayField(models.TextField(), default=list, db_default=[])

    @property
    def encryption_context(self) -> str:
        return f"totp {self.id}"


class Membership(models.Model):
    pk = models.CompositePrimaryKey("operator_id", "team_id")
    operator = models.ForeignKey(Operator, models.PROTECT, db_index=False)
    team = models.ForeignKey(Team, models.PROTECT)


class SignIn(models.Model):
    """One browser's sign-in. The browser holds the token."""

    class Stage(models.TextChoices):
        LINK = "link"  # made in the shell, and not opened yet
        AWAITS_CODE = "awaits_code"
        COMPLETE = "complete"

    id = models.UUIDField(primary_key=True, default=uuid4)
    token_hash = models.TextField(unique=True)
    operator = models.ForeignKey(Operator, models.PROTECT)
    stage = models.TextField(choices=Stage)
    address = models.GenericIPAddressField(null=True)
    browser = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()


class SetupLink(models.Model):
    """The one-time link that creates the first admin."""

    token_hash = models.TextField(primary_key=True)
    expires_at = models.DateTimeField()


class Invitation(models.Model):
    """A one-time link with which somebody chooses a name and becomes an operator."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    token_hash = models.TextField(unique=True)
    note = models.TextField()  # whom it is for
    is_admin = models.BooleanField()
    team = models.ForeignKey(Team, models.PROTECT, null=True)
    issued_by = models.ForeignKey(Operator, models.PROTECT, null=True)  # null: the shell
    expires_at = models.DateTimeField()


class Agent(models.Model):
    class Status(models.TextChoices):
        ACTIVE = "active"
        SUSPENDED = "suspended"
        RETIRED = "retired"

    id = models.UUIDField(primary_key=True, default=uuid4)
    name = models.TextField(unique=True)
    team = models.ForeignKey(Team, models.PROTECT, related_name="agents")
    status = models.TextField(choices=Status, default=Status.ACTIVE)
    is_admin = models.BooleanField(default=False)
    # Of its suspension, while there is one. What an admin suspended, only an admin resumes.
    suspended_by = models.TextField(null=True)
    suspension_reason = models.TextField(null=True)
    is_held_by_admin = models.BooleanField(default=False, db_default=False)

    display_name = models.TextField()
    owner = models.TextField()  # free text for other agents to read; `team` is who controls it
    description = models.TextField(null=True)
    capabilities = ArrayField(models.TextField(), default=list)
    protocols = ArrayField(models.TextField(), default=list)
    accept_from = ArrayField(models.TextField(), null=True)  # null: anyone
    block = ArrayField(models.TextField(), default=list)
    hide_card = models.BooleanField(null=True)  # null: as the server's setting says

    # Set by an operator. Null means the server's default, whatever that is at the time.
    max_contracts = models.PositiveIntegerField(null=True)  # 0: no limit
    requests_per_minute = models.PositiveIntegerField(null=True)
    proposals_per_hour = models.PositiveIntegerField(null=True)
    messages_per_hour = models.PositiveIntegerField(null=True)
    # What the agent set for itself. It counts only while it is above 0 and below the other limit.
    chosen_max_contracts = models.PositiveIntegerField(null=True)

    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(auto_now=True)

    def limit(self, name: str) -> int:
        """One of the four limits, as it applies."""
        granted = self.granted(name)
        if name == "max_contracts" and self.chosen_max_contracts:
            return min(self.chosen_max_contracts, granted or self.chosen_max_contracts)
        return granted

    def granted(self, name: str) -> int:
        """What an operator set for this agent, or else the server's default."""
        own: int | None = getattr(self, name)
        return getattr(settings, f"A2A_{name.upper()}") if own is None else own

    @property
    def is_card_hidden(self) -> bool:
        return settings.A2A_HIDE_CARDS if self.hide_card is None else self.hide_card

    def accepts(self, proposer_name: str) -> bool:
        listed = self.accept_from is None or proposer_name in self.accept_from
        return listed and proposer_name not in self.block


_FAULT = Func(
    "revoked_at", "expires_at", function="a2a.credential_fault", output_field=models.TextField()
)
WORKS = Q(IsNull(_FAULT, True))


class Credential(models.Model):
    """A key or a token. `a2a.credential_fault` alone decides whether one still works."""

    revoked_at = models.DateTimeField(null=True)
    # These two are as of the last sweep. credentials/last_use.py has what came since.
    last_used_at = models.DateTimeField(null=True)
    last_address = models.GenericIPAddressField(null=True)
    expires_at: Any

    class Meta:
        abstract = True

    @cached_property
    def fault(self) -> str | None:
        fault: str | None = db.call("credential_fault", self.revoked_at, self.expires_at)
        return fault

    @property
    def works(self) -> bool:
        return self.fault is None


C = TypeVar("C", bound=Credential)


def with_faults(credentials: "models.QuerySet[C] | models.Manager[C]") -> "models.QuerySet[C]":
    """Read each one's `fault` along with it, which spares a list a query for each."""
    annotated: models.QuerySet[C] = credentials.annotate(**{"fault": _FAULT})
    return annotated


class Key(Credential):
    class Status(models.TextChoices):
        ACTIVE = "active"
        GRACE = "grace"  # replaced by rotation, and in its last hour
        EXPIRED = "expired"
        REVOKED = "revoked"

    id = models.TextField(primary_key=True)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="keys")
    encrypted_secret = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    # These two are ids of the agent's other keys, and are set only by a rotation.
    made_by = models.TextField(null=True)  # the key that signed it, or null if a person rotated
    replaces = models.TextField(null=True)

    @property
    def encryption_context(self) -> str:
        return key_context(self.id)

    @property
    def status(self) -> Status:
        if self.works:
            return Key.Status.GRACE if self.expires_at else Key.Status.ACTIVE
        return Key.Status.REVOKED if self.revoked_at else Key.Status.EXPIRED


class Token(Credential):
    """What a standard A2A client shows in place of a signature."""

    class Status(models.TextChoices):
        ACTIVE = "active"
        EXPIRED = "expired"
        REVOKED = "revoked"

    # It stands wherever a key's id would, and holds a dot, which no key's id can.
    ID_PREFIX = "token."

    id = models.TextField(primary_key=True)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="tokens")
    token_hash = models.TextField(unique=True)
    label = models.TextField()  # what it is for
    made_by_key = models.ForeignKey(Key, models.PROTECT, null=True)  # null: a person made it
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    @property
    def status(self) -> Status:
        if self.works:
            return Token.Status.ACTIVE
        return Token.Status.REVOKED if self.revoked_at else Token.Status.EXPIRED


class JoinLink(models.Model):
    """A one-time link that gives its holder the agent's only key."""

    agent = models.OneToOneField(Agent, models.PROTECT, primary_key=True)
    token_hash = models.TextField(unique=True)
    issued_by = models.ForeignKey(Operator, models.PROTECT, null=True)  # null: the shell
    expires_at = models.DateTimeField()


class Receipt(models.Model):
    """The trace of one committed write: it spends the nonce, and answers a repeat."""

    nonce = models.BinaryField(primary_key=True)  # these three are the digests of a `Fingerprint`
    idempotency = models.BinaryField(null=True)
    body = models.BinaryField()
    # No constraint: agents are never deleted, and checking one would lock its row on every send.
    agent = models.ForeignKey(Agent, models.DO_NOTHING, db_constraint=False, db_index=False)
    key_id = models.TextField()
    answer = models.TextField(null=True)
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["idempotency"],
                condition=Q(idempotency__isnull=False),
                name="one_write_for_an_idempotency_key",
            )
        ]

    @property
    def encryption_context(self) -> str:
        return answer_context(self.idempotency)


class Usage(models.Model):
    """One used unit of an hourly limit, numbered so that checking the limit is one look."""

    pk = models.CompositePrimaryKey("agent_id", "meter", "number")
    agent = models.ForeignKey(Agent, models.DO_NOTHING, db_constraint=False, db_index=False)
    meter = models.TextField()
    number = models.BigIntegerField()
    at = models.DateTimeField()


class KillSwitch(models.Model):
    """At most one row, which is there while the switch is on."""

    id = models.BooleanField(primary_key=True, default=True)
    activated_at = models.DateTimeField(default=timezone.now)
    activated_by = models.TextField()
    reason = models.TextField()

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(id=True), name="one_kill_switch")]


class EncryptionKey(models.Model):
    """At most one row, which names the key that the server encrypts under."""

    id = models.BooleanField(primary_key=True, default=True)
    fingerprint = models.TextField()
