"""The limits on files. Each refusal names its limit, in words and in `limit`."""

from django.conf import settings

from core.refusals import Code, Refusal

QUOTA_DAYS = 30


def file_limit(limit: str, message: str) -> Refusal:
    return Refusal(Code.FILE_LIMIT, message, limit=limit)


def require_size(size: int) -> None:
    if size > (most := settings.A2A_MAX_FILE_BYTES):
        message = f"A file may have {most} bytes (A2A_MAX_FILE_BYTES), and this has {size}."
        raise file_limit("A2A_MAX_FILE_BYTES", message)


def require_count(count: int) -> None:
    if count > (most := settings.A2A_FILES_PER_MESSAGE):
        message = (
            f"A message may have {most} files (A2A_FILES_PER_MESSAGE), and this has {count}. "
            "Send several messages, or one archive."
        )
        raise file_limit("A2A_FILES_PER_MESSAGE", message)


def require_quota(used: int, size: int) -> None:
    if used + size > (most := settings.A2A_UPLOAD_BYTES):
        message = (
            f"An agent may upload {most} bytes in {QUOTA_DAYS} days (A2A_UPLOAD_BYTES). "
            f"This one has {max(most - used, 0)} left, and the file has {size}."
        )
        raise file_limit("A2A_UPLOAD_BYTES", message)


def contract_is_full(most: int, used: int, more: int) -> Refusal:
    fault = (
        f"This contract takes {most} bytes of files (max_file_bytes). It has {most - used} left, "
        f"and these files have {more}. Send them in a new contract."
        if most
        else "This contract takes no files: its max_file_bytes is 0. Propose one that has more."
    )
    return file_limit("max_file_bytes", fault)


def no_store() -> Refusal:
    message = "This server takes no files until its operator sets A2A_FILES_URL."
    return file_limit("A2A_FILES_URL", message)
