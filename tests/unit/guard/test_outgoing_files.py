"""The wall reads a file for secrets in pieces, however the file was saved."""

import base64
import json
import random
import re
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest

from a2a_comms.guard import outgoing
from a2a_comms.guard.checks.text import files
from tests.support.guard import fake_secrets

OWN = "made-up-signing-secret-7c1e9b04d2f6a853"
SETTINGS = SimpleNamespace(credentials=SimpleNamespace(secret=OWN))
TOKEN = fake_secrets.token()
NOISE = random.Random(1).randbytes(100_000)
SAVED_AS = {
    "UTF-8": str.encode,
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 with a mark": lambda text: text.encode("utf-16"),
    "UTF-16, big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Latin-1": lambda text: text.encode("latin-1"),
    "a stray byte first": lambda text: b"\xff" + text.encode(),
    "UTF-16 out of step": lambda text: b"\xff\xfe\x81" + text.encode("utf-16-le"),
    "UTF-16 added to UTF-8": lambda text: b"A first line\n" + text.encode("utf-16"),
    "UTF-8 added to UTF-16": lambda text: "A first line\n".encode("utf-16") + text.encode(),
    "NULs between words": lambda text: re.sub("\u00a0| (?=déjà)", "\0", text).encode(),
    "inside what starts as a picture": lambda text: b"\x89PNG\r\n" + NOISE + text.encode() + NOISE,
}


def refusal(source, name="notes.txt"):
    try:
        outgoing.refuse_secrets_in_file(name, source, SETTINGS, "Leave it out.")
    except outgoing.SecretRefused as error:
        return error.message
    return None


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 4096)
    monkeypatch.setattr(files, "OVERLAP_BYTES", 2048)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_every_format_is_found_however_the_text_was_saved(save):
    def saved(word):
        return save(f"Voilà, la clé\u00a0{word} déjà prête.\r\n")

    assert refusal(saved("ordinary")) is None
    assert [
        kind for kind, token in fake_secrets.tokens().items() if not refusal(saved(token))
    ] == []
    assert refusal(saved(OWN))


@pytest.mark.parametrize(
    "form",
    [
        '{"key_id": "beta-prod", "signing_secret": "HEX"}',
        json.dumps({"stdout": '{"signing_secret":"HEX"}'}),
        "export A2A_SIGNING_SECRET=HEX",
        "- name: A2A_SIGNING_SECRET\n  value: 'HEX'",
        "The signing secret is HEX.",
        "beta-prod-rotated-1798804800000\t2027-01-01T13:00:00.000000+00:00\tHEX",
        *(f'"{name}": "HEX"' for name in ("secret_key", "encryption_keys", "backup_passphrase")),
        *(f'"{role}_password": "HEX"' for role in ("server", "owner", "superuser")),
        *(f"{store}_PASSWORD=HEX" for store in ("POSTGRES", "REDIS")),
        *(f"A2A_{name}=B64" for name in ("ENCRYPTION_KEYS", "METRICS_TOKEN", "WEBHOOK_SECRET")),
        *(f"https://h/{to}?token=B64" for to in ("join", "invitation", "setup", "sign-in/link")),
        r"a2a join https://h/join\?token\=B64",
    ],
)
def test_the_platforms_own_secrets_are_found_and_their_placeholders_are_not(form):
    def filled(in_hex, in_base64):
        return form.replace("HEX", in_hex).replace("B64", in_base64).encode()

    assert "A2A Comms" in refusal(filled(NOISE[:32].hex(), fake_secrets.token()[4:] + "abcdefg"))
    for word in ("...", "$SECRET", "0" * 64, "x" * 64, "0123456789abcdef" * 4):
        assert refusal(filled(word, word)) is None


def test_the_manual_the_deployment_files_and_a_list_of_digests_pass():
    root = Path(__file__).parents[3]
    pages = [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("deploy/**/*.yaml")]

    assert [page.name for page in pages if refusal(page)] == []
    assert refusal(f"{NOISE[:32].hex()}  secret_key\n".encode() * 2) is None


def test_a_refusal_names_the_file_and_the_kind_and_quotes_neither_secret(tmp_path):
    (path := tmp_path / "a").write_text(f"key = {TOKEN}")

    assert refusal(path, "é\x1b.png") == (
        "Nothing was sent (wall.secret). The file 'é\\x1b.png' holds a GitHub token. Leave it out."
    )
    assert "A file's name holds a GitHub token" in refusal(b"", f"{TOKEN}.txt")
    assert TOKEN not in refusal(path, f"{TOKEN}.txt")


@pytest.mark.parametrize(
    "data",
    [
        TOKEN[:9].encode() + b"\xff" + TOKEN[9:].encode(),
        f"{TOKEN[:9]}\u200b{TOKEN[9:]}".encode("utf-16"),
        base64.b64encode(f"key: {TOKEN}".encode()),
    ],
    ids=["a stray byte within", "an invisible letter within", "base64"],
)
def test_a_disguise_that_a_message_cannot_use_does_not_work_in_a_file(data):
    assert refusal(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("filler", ["word ", ","])
def test_a_secret_across_the_edge_of_a_piece_is_found(small_pieces, encoding, filler):
    edge = 2 * files.PIECE_BYTES // len("a".encode(encoding))
    for before in range(edge - len(TOKEN) - 1, edge + 1, 7):
        text = f"{(filler * edge)[:before]} {TOKEN} {filler * 100}"

        assert refusal(text.encode(encoding)), before
        with pytest.raises(outgoing.SecretRefused):
            outgoing.refuse_secrets({"parts": [{"metadata": text}]}, SETTINGS, "")


def test_the_edge_of_a_piece_makes_no_secret_of_a_word(small_pieces):
    word = "task-" + "0123456789abcdef" * 2
    before = files.PIECE_BYTES - files.OVERLAP_BYTES - len("ta")

    assert refusal(f"{' ' * before}{word}{' ' * files.PIECE_BYTES}".encode()) is None


def test_a_large_file_is_read_to_its_end_in_little_memory(tmp_path):
    assert refusal(b"") is refusal(NOISE) is None
    (path := tmp_path / "a").write_bytes(NOISE * 200 + f"\n{TOKEN}\n".encode())

    tracemalloc.start()
    try:
        assert refusal(path)
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def test_the_agents_own_secret_is_found_without_the_extra(monkeypatch):
    monkeypatch.setattr(outgoing, "find_spec", lambda name: None)

    assert "signing secret" in refusal(f"secret = {OWN}".encode("utf-16"))
    assert refusal(TOKEN.encode()) is None
