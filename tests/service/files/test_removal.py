"""The bytes of a file go with its last reference, and never before."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from contracts.files import removal, uploads
from contracts.files.stores import FolderStore
from core.refusals import Refusal
from tests.support.api.redaction import redact
from tests.support.files import (
    copies,
    digest,
    download,
    let_an_hour_pass,
    rows_of,
    send_file,
    some_bytes,
    try_upload,
    upload,
)
from tests.support.instance import eventually
from tests.support.peer import ok


def test_an_upload_that_nothing_names_goes_after_an_hour(instance, alpha, beta):
    contract, unused, used = alpha.agree(beta), some_bytes(), some_bytes()
    entry = upload(alpha, unused)
    send_file(alpha, contract, used)
    removal.sweep()
    assert copies(instance, unused) == 1

    let_an_hour_pass(instance, alpha)
    removal.sweep()

    assert (copies(instance, unused), copies(instance, used)) == (0, 1)
    assert alpha.send(contract, files=[entry]).status_code == 400
    assert {row["kept_until"] for row in rows_of(instance, alpha)} == {None}


def test_uploading_it_again_starts_the_hour_anew(instance, alpha):
    upload(alpha, data := some_bytes())
    let_an_hour_pass(instance, alpha)

    upload(alpha, data)
    removal.sweep()

    assert copies(instance, data) == 1


def test_the_sweep_removes_what_a_crashed_upload_left(instance, alpha):
    data = some_bytes()
    with patch.object(uploads.Upload, "commit"), patch.object(removal, "abandon"):
        try_upload(alpha, data)
    assert copies(instance, data) == 1

    let_an_hour_pass(instance, alpha)
    removal.sweep()

    assert (copies(instance, data), rows_of(instance, alpha)) == (0, [])


@pytest.mark.parametrize("is_redacted", [True, False])
@pytest.mark.parametrize("kind", ["message", "task", "task with a new contract"])
def test_a_retry_brings_no_redacted_file_back(instance, shell, alpha, beta, kind, is_redacted):
    data, other, contract = some_bytes(), some_bytes(), alpha.agree(beta)
    path, fields = {
        "message": (f"/contracts/{contract}/messages", {}),
        "task": ("/tasks", {"to": beta.name, "contract_id": contract}),
        "task with a new contract": ("/tasks", {"to": beta.name}),
    }[kind]

    def send():
        body = fields | {"files": [upload(alpha, data)]}
        return ok(alpha.post(path, body, headers={"X-Idempotency-Key": "once"}))

    sent = send()
    if kind == "task with a new contract":
        ok(beta.act("accept", sent["contract_id"]))
    if is_redacted:
        redact(shell, sent)
    upload(alpha, other)

    assert send()["id"] == sent["id"]
    removal.sweep()

    assert (copies(instance, data), copies(instance, other)) == (0 if is_redacted else 1, 1)


def test_redaction_erases_the_bytes_the_name_and_the_digest_at_once(instance, shell, alpha, beta):
    contract, data = alpha.agree(beta), some_bytes()
    sent = ok(alpha.send(contract, files=[upload(alpha, data, "secret")], extras={"a": "secret"}))

    redact(shell, sent)

    [message] = beta.messages(contract)
    assert (message["files"], message["extras"], copies(instance, data)) == ([], None, 0)
    assert download(beta, contract, data).status_code == 404
    assert [each.send(contract, files=sent["files"]).status_code for each in (alpha, beta)] == [
        400,
        400,
    ]
    for table in "contracts_file", "contracts_attachment", "contracts_message", "audit_entry":
        found = f"SELECT 1 FROM {table} each WHERE each::text LIKE %s"
        assert instance.sql(found, f"%{digest(data)}%") == []


def test_a_file_that_was_sent_on_stays_until_its_last_message_goes(
    instance, shell, alpha, beta, gamma
):
    contract, onward, data = alpha.agree(beta), beta.agree(gamma), some_bytes()
    first = send_file(alpha, contract, data)
    second = ok(beta.send(onward, files=first["files"]))

    redact(shell, first)
    assert download(beta, contract, data).status_code == 404
    assert download(gamma, onward, data).content == data

    redact(shell, second)
    assert copies(instance, data) == 0


def test_the_sweep_finishes_a_redaction_that_the_store_held_up(instance, shell, alpha, beta):
    contract, data = alpha.agree(beta), some_bytes()
    sent = send_file(alpha, contract, data)

    with patch.object(FolderStore, "delete", side_effect=OSError("down")):
        redact(shell, sent)
        with pytest.raises(Refusal):
            removal.sweep()
    assert (download(beta, contract, data).status_code, copies(instance, data)) == (404, 1)

    removal.sweep()
    assert copies(instance, data) == 0


def test_no_bytes_are_deleted_while_a_backup_runs(instance, shell, alpha, beta):
    sent = send_file(alpha, alpha.agree(beta), data := some_bytes())

    with instance.connect("superuser") as backup:
        backup.execute("SELECT pg_advisory_lock(%s, %s)", removal.BACKUP_LOCK)
        redact(shell, sent)
        removal.sweep()
        assert copies(instance, data) == 1
        backup.execute("SELECT pg_advisory_unlock_all()")
    removal.sweep()

    assert copies(instance, data) == 0


def test_a_held_request_keeps_its_files_until_it_is_erased(instance, alpha, beta):
    data = {name: some_bytes() for name in ("accept", "reject")}
    tasks = {
        name: ok(alpha.post("/tasks", {"to": beta.name, "files": [upload(alpha, each)]}))
        for name, each in data.items()
    }
    let_an_hour_pass(instance, alpha)
    removal.sweep()
    assert [copies(instance, each) for each in data.values()] == [1, 1]

    for name, task in tasks.items():
        ok(beta.act(name, task["contract_id"]))
    removal.sweep()

    assert [copies(instance, each) for each in data.values()] == [1, 0]


def test_an_upload_can_be_offered_to_another_agent_after_a_rejection(alpha, beta, gamma):
    files = [upload(alpha, some_bytes())]
    task = ok(alpha.post("/tasks", {"to": beta.name, "files": files}))
    ok(beta.act("reject", task["contract_id"]))

    removal.sweep()

    ok(alpha.post("/tasks", {"to": gamma.name, "files": files}))


def test_the_sweep_never_takes_a_file_from_a_send_that_is_under_way(instance, alpha, beta):
    contract, data = alpha.agree(beta), some_bytes()
    entry = upload(alpha, data)
    let_an_hour_pass(instance, alpha)

    with ThreadPoolExecutor() as threads, instance.connect("superuser") as blocker:
        with blocker.transaction():
            # The send has checked its files by the time it needs this table.
            blocker.execute("LOCK access_receipt IN SHARE MODE")
            sending = threads.submit(alpha.send, contract, files=[entry])
            eventually(lambda: instance.waiting_for_locks() == 1)
            sweeping = threads.submit(removal.sweep)
            eventually(lambda: sweeping.done() or instance.waiting_for_locks() == 2)
        ok(sending.result())
        sweeping.result()

    assert download(beta, contract, data).content == data
