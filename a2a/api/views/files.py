"""Uploading and downloading files. The bytes move after the request has left the queue."""

from functools import partial
from uuid import UUID

from drf_spectacular.types import OpenApiTypes

from a2a.api import outputs
from a2a.api.endpoints import Signed
from a2a.api.openapi import described
from a2a.http import downloads as download_replies
from a2a.http import large_bodies
from a2a.http.replies import Reply
from a2a.http.requests import Receive
from access.idempotency import Fingerprint
from contracts.files import downloads, uploads
from contracts.models import File
from core import db
from core.refusals import Code, Refusal


class Upload(Signed):
    @described(
        "upload_file",
        outputs.Uploaded,
        body={download_replies.BYTES: OpenApiTypes.BINARY},
        status=201,
    )
    def put(self, sha256: str) -> Reply:
        """Upload a file's raw bytes. Sign as if there were no body: the digest stands for it."""
        headers = self.http.headers
        if b"content-length" not in headers or b"transfer-encoding" in headers:
            message = "An upload needs Content-Length, so that its size is judged beforehand."
            raise Refusal(Code.LENGTH_REQUIRED, message)
        upload = uploads.begin(self.actor, sha256, self.http.length)
        return Reply(then=partial(self._receive, upload))

    def fingerprint(self) -> Fingerprint:
        """The digest makes a repeat harmless. A kept answer could claim an upload that failed."""
        return Fingerprint.of(self.actor, nonce=self.authenticated.nonce)

    async def _receive(self, upload: uploads.Upload, receive: Receive) -> Reply:
        try:
            with large_bodies.counted(self.actor.id):
                await large_bodies.copy(self.http, receive, upload.write)
                await large_bodies.in_thread(upload.keep)
            await db.in_thread(None, upload.commit)
        finally:
            await db.in_thread(None, upload.close)
        return self.answer(upload.file)


class Download(Signed):
    @described("download_file", OpenApiTypes.BINARY, media_type=download_replies.BYTES)
    def get(self, contract_id: UUID, sha256: str) -> Reply:
        """A file of one of the contract's messages. `Range` asks for a part of it."""
        return Reply(then=partial(self._open, downloads.find(self.actor, contract_id, sha256)))

    async def _open(self, file: File, _: Receive) -> Reply:
        return await large_bodies.in_thread(download_replies.reply, file, self.http)
