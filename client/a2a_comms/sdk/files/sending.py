"""Posts a message or a task's request, after uploading its files and any long text."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from typing import Any, Generic, TypeVar, cast

from a2a_comms.protocol import long_text
from a2a_comms.protocol.errors import InvalidInput
from a2a_comms.sdk.errors import NotFound, Refused
from a2a_comms.sdk.files import downloads, limits, sources, texts
from a2a_comms.sdk.files.limits import FileTerms
from a2a_comms.sdk.files.sources import Attachments, OpenFile
from a2a_comms.sdk.models import Contract, File, Message, SizeLimits, Status, Task
from a2a_comms.sdk.transport import calls
from a2a_comms.sdk.transport.calls import Call, Plan, Runner
from a2a_comms.sdk.transport.retries import is_final
from a2a_comms.sdk.transport.streams import OnTransfer, Upload

M = TypeVar("M", Message, Task)

# A platform's default limit. A body up to this size is sent without first asking for the limit.
_USUAL_BODY_BYTES = 51_200
# The platform answers an upload only once its store has it, which may be this slow.
_STORED_BYTES_PER_SECOND = 1024 * 1024
_TEXT_ENTRY = {"sha256": "0" * 64, "name": long_text.NAME, "media_type": long_text.MEDIA_TYPE}


@dataclass
class Outgoing(Generic[M]):
    """One `call`, whose body has no `files` yet. Run `send` once."""

    call: Call[M]
    files: Attachments | None
    #: The digests that this client has uploaded for messages that have yet to go through. With
    #: them, a send that is repeated after a rate limit uploads nothing twice.
    uploaded: set[str]
    on_upload: OnTransfer = None
    #: The contract that it goes to, if its body names neither that nor a task.
    contract_id: str | None = None
    #: The long texts that were moved out, by their digests.
    texts: dict[str, bytes] = field(default_factory=dict)

    def send(self, run: Runner = calls.directly) -> Plan[M]:
        try:
            return (yield from self._send(run))
        except Refused as error:
            if error.code == "FILE_LIMIT" and self.texts:
                cause = "The text is too long for a message, so it travels as a file."
                error.message = f"{cause} {error.message}"
                error.args = (error.message,)
            raise

    def _send(self, run: Runner) -> Plan[M]:
        body = dict(self.call.body or {})
        files = [] if self.files in (None, ()) else (yield partial(sources.pinned, self.files))
        if "content" not in body and not files and "extras" not in body:
            raise InvalidInput("Give content, files or both.")
        if len(self.call.payload) <= _USUAL_BODY_BYTES and not files:
            try:
                return cast(M, (yield from run(self.call)))
            except Refused as error:
                if error.code != "BODY_TOO_LARGE":
                    raise
        status: Status = yield from run(replace(calls.get("/status", Status), signed=False))
        if sizes := status.limits:
            limits.require_files(files, sizes)
            body, fits = yield partial(self._fitted, {"content": {}} | body, files, sizes)
            if not fits:
                terms, _ = yield from self._terms(body, run)
                raise limits.body_too_large(body, sizes.max_body_bytes, terms)
            limits.require_files(files, sizes)
        if not files:
            return cast(M, (yield from run(self.call)))
        if not sizes:
            raise InvalidInput("This platform takes no files. Its operator must upgrade it.")

        body["files"] = yield lambda: [_entry(file) for file in files]
        new = {file.sha256: file for file in files if isinstance(file, OpenFile)}
        is_needed = True
        if new and self.uploaded.isdisjoint(new):  # a repeat has passed these checks already
            terms, contract = yield from self._terms(body, run)
            if self.texts:
                terms.require_long_text(sizes.max_body_bytes)
            yield from self._require_room(files, terms, contract, run)
            # A contract that is not active refuses the message, or recognises a repeat. Neither
            # needs the bytes.
            is_needed = contract is None or contract.status == "active"
        result = yield from self._post(replace(self.call, body=body), new, is_needed, run)
        return texts.filled(result, self.texts)

    def _fitted(
        self, body: dict[str, Any], files: list[OpenFile | File], sizes: SizeLimits
    ) -> tuple[dict[str, Any], bool]:
        """Move the body's long text into `files`. Return what is left, and whether that fits."""
        entries, limit = [_entry(file, "0" * 64) for file in files], sizes.max_body_bytes
        # Each text that is moved out takes room too, as an entry of `files`.
        moved: list[bytes] = []
        while True:
            listed = entries + [_TEXT_ENTRY] * len(moved)
            rest = body | ({"files": listed} if listed else {}) | {"content": 0}
            room, before = limit - long_text.json_size(rest) + 1, len(moved)
            content, moved = long_text.move_out(body["content"], room)
            if len(moved) == before or len(moved) > sizes.max_files:
                break
        if long_text.json_size(content) > room:
            return rest | {"content": content}, False
        for data in moved:
            files.append(text := OpenFile(long_text.NAME, long_text.MEDIA_TYPE, data))
            self.texts[text.sha256] = data
        return body | {"content": content}, True

    def _terms(
        self, body: Mapping[str, Any], run: Runner
    ) -> Plan[tuple[FileTerms, Contract | None]]:
        id = self.contract_id or body.get("contract_id")
        if task_id := body.get("task_id"):
            id = (yield from run(calls.get(calls.task_path(task_id), Task))).contract_id
        if id is None:
            terms = body.get("contract")
            return FileTerms.proposed(terms if isinstance(terms, Mapping) else {}), None
        contract: Contract = yield from run(calls.get(calls.contract_path(id), Contract))
        return FileTerms.of(contract), contract

    def _require_room(
        self, files: list[OpenFile | File], terms: FileTerms, contract: Contract | None, run: Runner
    ) -> Plan[None]:
        """A file that the contract has already takes no more room, as when a send is repeated."""
        sizes = {file.sha256: file.size for file in files if file.size}
        if contract and terms.used and terms.used + sum(sizes.values()) > contract.max_file_bytes:
            for sha256, size in list(sizes.items()):
                if (yield from _has_file(contract, sha256, size, run)):
                    del sizes[sha256]
        terms.require_room(sum(sizes.values()))

    def _post(
        self, call: Call[M], new: Mapping[str, OpenFile], is_needed: bool, run: Runner
    ) -> Plan[M]:
        skipped = {sha256 for sha256 in new if sha256 in self.uploaded or not is_needed}
        try:
            yield from self._upload([new[each] for each in new if each not in skipped], run)
            try:
                result: M = yield from run(call)
            except Refused as refusal:
                # The platform removes an upload that no message has named for an hour.
                if refusal.code != "VALIDATION_ERROR" or refusal.raw.get("sha256") not in new:
                    raise
                yield from self._upload(list(new.values()), run)
                result = yield from run(call)
        except Refused as refusal:
            if is_final(refusal) and refusal.code != "CLAIM_LOST":
                self.uploaded.difference_update(new)
            raise
        self.uploaded.difference_update(new)
        return result

    def _upload(self, files: list[OpenFile], run: Runner) -> Plan[None]:
        for file in files:
            call = Call(
                "PUT",
                f"/files/{file.sha256}",
                lambda _: None,
                keyed=False,
                held_for=file.size / _STORED_BYTES_PER_SECOND,
                upload=Upload(file.name, file.size, file.pieces, self.on_upload),
            )
            try:
                yield from run(call)
            except Refused as refusal:
                if refusal.code == "DIGEST_MISMATCH":
                    raise file.change_error() from refusal
                raise
            self.uploaded.add(file.sha256)


def _entry(file: OpenFile | File, sha256: str | None = None) -> dict[str, object]:
    digest = sha256 or file.sha256
    return calls.without_none(sha256=digest, name=file.name, media_type=file.media_type)


def _has_file(contract: Contract, sha256: str, size: int, run: Runner) -> Plan[bool]:
    path, last_byte = downloads.file_path(contract.id, sha256), {"Range": f"bytes={size - 1}-"}
    try:
        yield from run(Call("GET", path, lambda _: None, headers=last_byte, sink=BytesIO()))
    except NotFound as error:
        return "sha256" in error.raw  # the contract has the file, and the store has lost its bytes
    return True
