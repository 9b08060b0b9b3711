"""Uploading, attaching and downloading files over the signed API, and looking into the store."""

import os
from hashlib import sha256

from tests.support.peer import http, ok


def digest(data):
    return sha256(data).hexdigest()


def some_bytes(size=1000):
    """Bytes that no other test has uploaded."""
    return os.urandom(size)


def build_upload(peer, data, *, named=None, **options):
    path = f"/files/{named or digest(data)}"
    return peer.build("PUT", path, body=data, signed_body=b"", **options)


def try_upload(peer, data, **options):
    return http.send(build_upload(peer, data, **options))


def upload(peer, data, name="a.bin", **fields):
    """The entry by which a message names the file."""
    return {"sha256": ok(try_upload(peer, data))["sha256"], "name": name, **fields}


def send_file(peer, contract, data, **fields):
    return ok(peer.send(contract, files=[upload(peer, data, **fields)]))


def download(peer, contract, data, **headers):
    return peer.get(f"/contracts/{contract}/files/{digest(data)}", headers=headers)


def copies(instance, data):
    """How many files of the data folder hold these bytes."""
    found = [path for path in instance.data.files.glob("*") if path.stat().st_size == len(data)]
    return sum(path.read_bytes() == data for path in found)


def rows_of(instance, peer):
    return instance.sql("SELECT * FROM contracts_file WHERE agent_id = %s", peer.id)


def stored_copy(instance, peer, data):
    """The path of the peer's upload of these bytes."""
    [row] = [each for each in rows_of(instance, peer) if each["sha256"] == digest(data)]
    return instance.data.files / row["id"].hex


def let_an_hour_pass(instance, peer):
    instance.sql(
        "UPDATE contracts_file SET kept_until = kept_until - interval '1 hour' WHERE agent_id = %s",
        peer.id,
    )
