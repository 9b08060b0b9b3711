"""When a key or a token stops working: once it is revoked, or has expired.

The rule itself is `a2a.credential_fault`, in access/sql/15_credentials.sql. It is applied as a
request is authenticated, again under the locks of a write, and every second while a request waits.
"""

from collections.abc import Collection
from uuid import UUID

from access.models import Key, SignIn, Token
from core.scopes import system_scope

Credential = str | UUID  # This is the id of a key, a token or a person's sign-in.


def revoked(credentials: Collection[Credential]) -> set[Credential]:
    sign_ins = {each for each in credentials if isinstance(each, UUID)}
    others = set(credentials) - sign_ins
    with system_scope():
        valid = SignIn.objects.filter(id__in=sign_ins, operator__is_active=True)
        found: set[Credential] = {*(sign_ins - set(valid.values_list("id", flat=True)))}
        for model in Key, Token:
            ended = model.objects.filter(id__in=others, revoked_at__isnull=False)
            found.update(ended.values_list("id", flat=True))
    return found
