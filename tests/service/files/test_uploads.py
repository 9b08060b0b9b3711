"""Uploading a file, and every way in which that is refused."""

import errno
import os
from pathlib import Path
from unittest.mock import patch

import pytest

from contracts.files import removal, uploads
from contracts.files.stores import FolderStore
from tests.support.api.redaction import redact
from tests.support.files import (
    build_upload,
    copies,
    digest,
    download,
    let_an_hour_pass,
    rows_of,
    send_file,
    some_bytes,
    stored_copy,
    try_upload,
    upload,
)
from tests.support.peer import code, http, ok
from tests.support.races import sent_at_once


def limit(response):
    assert code(response) == (413, "FILE_LIMIT")
    assert response.json()["limit"] in response.json()["error"]
    return response.json()["limit"]


@pytest.mark.parametrize("size", [0, 1, 51_201, 3_000_000])
def test_a_file_arrives_byte_for_byte(instance, alpha, beta, size):
    contract, data = alpha.agree(beta), some_bytes(size)

    response = try_upload(alpha, data, named=digest(data).upper())
    ok(alpha.send(contract, files=[{"sha256": digest(data), "name": "a"}]))

    assert (response.status_code, response.json()) == (201, {"sha256": digest(data), "size": size})
    assert download(beta, contract, data).content == data
    entries = [e for e in instance.audit("actor_id", alpha.id) if e["action"] == "file.uploaded"]
    assert [entry["details"] for entry in entries] == [{"size": size}]


def test_a_wrong_digest_leaves_nothing_and_is_on_record(instance, alpha):
    data = some_bytes()

    assert code(try_upload(alpha, data, named=digest(b"other"))) == (400, "DIGEST_MISMATCH")
    assert code(try_upload(alpha, data, named="abc")) == (400, "VALIDATION_ERROR")

    assert (copies(instance, data), rows_of(instance, alpha)) == (0, [])
    assert instance.audit("actor_id", alpha.id)[0]["details"]["code"] == "DIGEST_MISMATCH"


def test_knowing_the_digest_of_ones_own_file_does_not_excuse_wrong_bytes(alpha, beta):
    contract, data = alpha.agree(beta), some_bytes()
    send_file(alpha, contract, data)

    assert code(try_upload(alpha, some_bytes(), named=digest(data))) == (400, "DIGEST_MISMATCH")
    assert download(beta, contract, data).content == data


def test_a_failed_upload_is_not_answered_again_as_a_success(alpha):
    data = some_bytes()
    for _ in range(2):
        assert try_upload(alpha, b"x", named=digest(data), key="k").status_code == 400
    ok(try_upload(alpha, data, key="k"))


def test_an_upload_needs_a_signature_and_a_length(instance, alpha):
    data = some_bytes()
    unsized = build_upload(alpha, data)
    del unsized.headers["Content-Length"]

    assert code(try_upload(alpha, data, secret="wrong")) == (401, "INVALID_SIGNATURE")
    assert code(http.send(unsized)) == (411, "LENGTH_REQUIRED")
    assert (copies(instance, data), rows_of(instance, alpha)) == (0, [])


def test_repeats_are_stored_and_counted_once(instance, alpha, settings):
    data = some_bytes(1000)

    answers = sent_at_once([build_upload(alpha, data) for _ in range(6)])
    settings.A2A_UPLOAD_BYTES = 1000
    answers.append(try_upload(alpha, data))

    assert {each.status_code for each in answers} == {201}
    assert (copies(instance, data), len(rows_of(instance, alpha))) == (1, 1)


def test_a_file_past_the_size_limit_is_refused(alpha, settings):
    settings.A2A_MAX_FILE_BYTES = 100

    assert limit(try_upload(alpha, some_bytes(101))) == "A2A_MAX_FILE_BYTES"
    ok(try_upload(alpha, some_bytes(100)))


def test_racing_uploads_never_exceed_the_quota(alpha, settings):
    settings.A2A_UPLOAD_BYTES = 3500

    answers = sent_at_once([build_upload(alpha, some_bytes(1000)) for _ in range(8)])

    assert sum(each.is_success for each in answers) == 3
    assert {limit(each) for each in answers if not each.is_success} == {"A2A_UPLOAD_BYTES"}


def test_a_removed_file_counts_for_thirty_days_and_then_its_row_goes(instance, alpha, settings):
    settings.A2A_UPLOAD_BYTES = 1000
    age = (
        "UPDATE contracts_file SET created_at = now() - %s::interval, kept_until = now()"
        " WHERE agent_id = %s"
    )
    upload(alpha, some_bytes(1000))

    for days, status in (29, 413), (31, 201):
        instance.sql(age, f"{days} days", alpha.id)
        removal.sweep()
        removal.prune()
        assert try_upload(alpha, b"x").status_code == status
    assert len(rows_of(instance, alpha)) == 1


def test_no_upload_is_taken_while_the_disk_is_low(alpha, settings):
    settings.A2A_LOW_DISK_MEGABYTES = 2**30

    response = try_upload(alpha, some_bytes())

    assert code(response) == (503, "UNAVAILABLE")
    assert "disk" in response.json()["error"]


@pytest.mark.parametrize(("number", "word"), [(errno.ENOSPC, "disk"), (errno.EIO, "not working")])
def test_a_store_that_fails_half_way_keeps_nothing(instance, alpha, number, word):
    data = some_bytes()

    with patch.object(FolderStore, "keep", side_effect=OSError(number, "failed")):
        response = try_upload(alpha, data)

    assert code(response) == (503, "UNAVAILABLE")
    assert word in response.json()["error"]
    assert (copies(instance, data), rows_of(instance, alpha)) == (0, [])


def test_a_server_without_a_store_names_the_setting(alpha, settings):
    settings.A2A_FILES_FOLDER = None

    assert limit(try_upload(alpha, b"x")) == "A2A_FILES_URL"


@pytest.mark.parametrize("stop", ["SYSTEM_FROZEN", "KEY_DEACTIVATED"])
def test_an_upload_under_way_does_not_outlast_a_stop(instance, alpha, frozen, stop):
    data, keep = some_bytes(), uploads.Upload.keep

    def stop_meanwhile(self):
        keep(self)
        frozen() if stop == "SYSTEM_FROZEN" else ok(alpha.revoke(alpha.key_id))

    with patch.object(uploads.Upload, "keep", stop_meanwhile):
        assert code(try_upload(alpha, data))[1] == stop

    assert (copies(instance, data), rows_of(instance, alpha)) == (0, [])


DAMAGES = {
    "lost": Path.unlink,
    "truncated": lambda path: os.truncate(path, 5),
    "changed": lambda path: path.write_bytes(path.read_bytes()[::-1]),
    "unreadable": lambda path: path.unlink() or path.symlink_to(path),
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_uploading_a_file_again_mends_it_for_every_message(instance, alpha, beta, gamma, damage):
    contract, onward, data = alpha.agree(beta), beta.agree(gamma), some_bytes()
    ok(beta.send(onward, files=send_file(alpha, contract, data)["files"]))
    damage(path := stored_copy(instance, alpha, data))

    answers = sent_at_once([build_upload(alpha, data) for _ in range(4)])
    removal.sweep()

    assert {each.status_code for each in answers} == {201}
    assert download(beta, contract, data).content == download(gamma, onward, data).content == data
    assert (copies(instance, data), len(rows_of(instance, alpha))) == (1, 1)
    assert not os.path.lexists(path)


def test_mending_a_file_gives_nothing_back_to_a_message_redacted_meanwhile(
    instance, shell, alpha, beta
):
    contract, data, keep = alpha.agree(beta), some_bytes(), uploads.Upload.keep
    sent = send_file(alpha, contract, data)
    os.truncate(stored_copy(instance, alpha, data), 5)

    def redact_meanwhile(self):
        keep(self)
        redact(shell, sent)

    with patch.object(uploads.Upload, "keep", redact_meanwhile):
        upload(alpha, data)
    let_an_hour_pass(instance, alpha)
    removal.sweep()

    assert (download(beta, contract, data).status_code, copies(instance, data)) == (404, 0)
