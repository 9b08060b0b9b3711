"""A head names one seal. Kept outside the database, it shows when that seal is gone."""

import json
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from itertools import chain
from typing import Any, Self

from a2a_comms.protocol.transcript_format import base64url
from audit import signing_keys
from audit.seals import statements
from audit.seals.statements import Sealed
from core.refusals import Code, Refusal
from core.times import stored_time

FORMAT = "a2a-audit-head-v1"


@dataclass(frozen=True, slots=True)
class Head:
    seal: int
    at: str
    entries: int
    last_id: int
    digest: str

    @classmethod
    def of(cls, sealed: Sealed) -> Self:
        stated = sealed.statement
        return cls(
            stated.number, stored_time(stated.at), stated.entries, stated.last_id, sealed.digest
        )

    def as_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    def lost_ids(self, end: Sealed | None = None) -> tuple[int, int] | None:
        """Return None if this head's seal still exists, or else the ids that its loss affects.

        Those are the ids after the last remaining seal that is older than this head. Given `end`,
        only the chain up to that seal counts, whatever the table has gained since.
        """
        earlier = statements.newest_first(self.seal)
        if end and (number := end.statement.number) <= self.seal:
            earlier = chain([(number, end)], statements.newest_first(number - 1))
        for _, sealed in earlier:
            if sealed and sealed.digest == self.digest:
                return None
            if sealed and sealed.statement.at < datetime.fromisoformat(self.at):
                return min(sealed.statement.first_unsealed_id, self.last_id), self.last_id
        return 1, self.last_id


@dataclass(frozen=True, slots=True)
class SignedHead:
    """A head as it is kept in a file. The signature tells a damaged file from a damaged trail."""

    head: Head
    kid: str
    signature: str

    @classmethod
    def of(cls, head: Head) -> Self:
        kid, signature = signing_keys.sign(_signed_bytes(head))
        return cls(head, kid, base64url(signature))

    @classmethod
    def from_document(cls, document: Any, source: str) -> Self:
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise _unusable(f"{source} is not a head. Make one with: a2a-server audit head")
        kinds = {each.name: each.type for each in fields(Head)}
        for name, kind in {**kinds, "kid": str, "signature": str}.items():
            if type(document.get(name)) is not kind:
                raise _unusable(f"{source} is damaged: {name!r} is missing or of the wrong type.")
        head = Head(**{name: document[name] for name in kinds})
        signed = cls(head, document["kid"], document["signature"])
        keys = signing_keys.readable()
        signer = next((k for k in keys if k.signed(_signed_bytes(head), signed.signature)), None)
        if (signer and signer.kid) != (signed.key() and signed.kid):
            raise _unusable(f"{source} was changed after it was made: its signature is wrong.")
        return signed

    def as_document(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self.head), "kid": self.kid, "signature": self.signature}

    def key(self) -> signing_keys.Key | None:
        return next((key for key in signing_keys.readable() if key.kid == self.kid), None)


def _signed_bytes(head: Head) -> bytes:
    return f"{FORMAT}\n{head.as_json()}".encode()


def _unusable(message: str) -> Refusal:
    return Refusal(Code.VALIDATION_ERROR, message)
