"""The store that is a bucket of an S3-compatible server."""

import shutil
import tempfile
from io import BytesIO
from typing import IO, Any

from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage

from contracts.files.stores import Store

_LARGEST_PUT = 5 * 1024**3


class BucketStore(Store, S3Storage):  # type: ignore[misc]
    """A draft is a temporary file with no name, so the bucket gets only bytes that were checked."""

    faults = (OSError, Boto3Error, BotoCoreError, ClientError)

    def __init__(self, **options: Any) -> None:
        client_config = Config(
            connect_timeout=3,
            read_timeout=30,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=64,
            # Not every compatible server knows the newer checksums, and SHA-256 is checked anyway.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        # One PUT streams from the draft. Parts would be held in memory, and outlast a crash.
        transfer = TransferConfig(multipart_threshold=_LARGEST_PUT, use_threads=False)
        super().__init__(client_config=client_config, transfer_config=transfer, **options)

    def open_draft(self, name: str) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def keep(self, name: str, draft: IO[bytes]) -> None:
        self.save(name, draft)

    def open_from(self, name: str, start: int) -> tuple[IO[bytes], int]:
        """Stream the object. `open` would first download all of it into memory."""
        found = self.bucket.Object(self._normalize_name(name))
        try:
            answer = found.get(**{"Range": f"bytes={start}-"} if start else {})
        except ClientError as error:
            if error.response["Error"]["Code"] == "NoSuchKey":
                raise FileNotFoundError(name) from None
            if error.response["Error"]["Code"] == "InvalidRange":
                return BytesIO(), 0
            raise
        return answer["Body"], answer["ContentLength"]

    def sizes(self) -> dict[str, int]:
        prefix = self._normalize_name("")
        listed = self.bucket.objects.filter(Prefix=prefix, Delimiter="/")
        return {each.key.removeprefix(prefix): each.size for each in listed}

    def free_bytes(self) -> int:
        return shutil.disk_usage(tempfile.gettempdir()).free
