"""The url of a file that is too large for a `raw` part.

A client fetches a part's url with no credential, so the url holds a signed ticket. That stands for
the credential that was given it, for one file of one message, and for a short time.
"""

from dataclasses import replace
from uuid import UUID

from django.conf import settings
from django.core import signing

from a2a.bridge import errors
from a2a.bridge.errors import Fault
from a2a.http import downloads as replies
from a2a.http.replies import Reply
from a2a.http.requests import Request
from a2a.http.unread import Reader
from contracts.files import downloads
from contracts.models import Message
from core import db
from core.actors import Actor, Kind
from core.refusals import Code, Refusal
from core.scopes import acting_as

NAME = ".files"  # This stands in a path where an agent's name does, and no agent can have it.

_SALT = "a2a.bridge.files.links"


def url(reader: Actor, message: Message, sha256: str) -> str:
    named = [reader.id, reader.key_id, message.contract_id, message.id, sha256]
    ticket = signing.dumps(list(map(str, named)), salt=_SALT)
    # The ticket is in the query, since a request's path is logged.
    return f"{settings.A2A_PUBLIC_URL}/a2a/{NAME}?ticket={ticket}"


def reply(request: Request) -> Reply:
    ticket, seconds = request.query.get("ticket", ""), settings.A2A_FILE_URL_SECONDS
    try:
        agent_id, key_id, contract_id, message_id, sha256 = signing.loads(
            ticket, salt=_SALT, max_age=seconds
        )
    except signing.BadSignature:
        raise _not_working() from None
    reader = replace(request.visitor, kind=Kind.AGENT, id=UUID(agent_id), key_id=key_id)
    with acting_as(reader):
        credential = db.call_row("credential", key_id)
    if credential is None or credential["fault"]:
        raise _not_working()
    try:
        file = downloads.find(reader, UUID(contract_id), sha256, UUID(message_id))
    except Refusal:
        raise _not_working() from None
    request.reader = Reader.of(reader)  # A revocation then also ends a download that has begun.
    return replies.reply(file, request)


def _not_working() -> Fault:
    message = (
        f"A file's url works for {settings.A2A_FILE_URL_SECONDS} seconds, unless its message is "
        "redacted or the credential that got it stops working. Get the task again for a new one."
    )
    return Fault(errors.Kind.METHOD, message, code=Code.NOT_FOUND)
