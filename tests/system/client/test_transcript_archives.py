"""A transcript with its files: fetching the archive, unpacking it, and every way to change it."""

import io
import json
import random
import shutil
import stat
import struct
import subprocess
import sys
import tracemalloc
import zlib
from uuid import UUID
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile, ZipInfo

import httpx
import pytest

from a2a_comms import BadTranscript, Client, NotFound, verify_transcript
from audit import signing_keys
from contracts.messages import redaction
from tests.support import verifier
from tests.support.client.commands import in_terminal
from tests.support.files import digest, send_file, some_bytes, upload
from tests.support.peer import ok

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")

REPORT = b"The report"
PATH = f"files/{digest(REPORT)}/report.txt"
# An archive must verify for ever, so what becomes of these names can never change.
NAMES = {
    "../../transcript.json": "transcript.json",
    "/etc/passwd": "passwd",
    "C:\\x\\a.txt": "a.txt",
    "A.txt": "A.txt",
    ".bashrc": "_.bashrc",
    "..": "file",
    "-rf": "_-rf",
    "nul.txt": "_nul.txt",
    "caf\u00e9 1\u202e\n\U0001f600.pdf ": "caf\u00e9 1___.pdf",
    "\u00e9" * 250 + ".diff": "\u00e9" * 107 + ".diff",
}


@pytest.fixture(scope="module")
def archive(instance, new_agent, tmp_path_factory):
    alpha, beta = new_agent(), new_agent()
    contract, path = alpha.agree(beta), tmp_path_factory.mktemp("archive") / "proof.zip"
    send_file(alpha, contract, REPORT, name="report.txt")
    send_file(beta, contract, b"", name="vid\u00e9")
    with Client(instance.url, beta.key_id, beta.secret) as client:
        options = {"keys": signing_keys.jwks(), "remember": False}
        client.save_transcript(contract, path, with_files=True, **options)
    return path.read_bytes()


@pytest.fixture(scope="module")
def fault(archive):
    keys = signing_keys.jwks()

    def of(data):
        try:
            verify_transcript(io.BytesIO(data), keys, remember=False)
        except BadTranscript as error:
            return error.message
        return None

    return of


def members_of(data):
    with ZipFile(io.BytesIO(data), metadata_encoding="utf-8") as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def packed(members, *more, compression=0):
    data = io.BytesIO()
    with ZipFile(data, "w", compression) as opened:
        for name, content in [*members.items(), *more]:
            if content is not None:
                opened.writestr(name, content)
    return data.getvalue()


def member(**attributes):
    info = ZipInfo(PATH)
    for name, value in attributes.items():
        setattr(info, name, value)
    return info


def test_no_name_chooses_a_folder_and_the_archive_can_be_packed_again(
    login, a2a, alpha, beta, tmp_path
):
    login(alpha)
    contract, path = alpha.agree(beta), tmp_path / "proof.zip"
    sent = ok(beta.send(contract, files=[upload(beta, name.encode(), name) for name in NAMES]))
    ok(alpha.send(contract, files=[sent["files"][0] | {"name": "again"}]))

    assert a2a("transcript", contract, "--with-files", "-o", path, "--json").json["files"] == 10

    shutil.unpack_archive(path, folder := tmp_path / "unpacked")
    found = {str(e.relative_to(folder)): e.read_bytes() for e in folder.rglob("*") if e.is_file()}
    assert verifier.is_whole(transcript := found.pop("transcript.json"), signing_keys.jwks())
    assert found == {f"files/{digest(k.encode())}/{v}": k.encode() for k, v in NAMES.items()}
    again = shutil.make_archive(tmp_path / "again", "zip", folder)
    assert "10 files" in in_terminal("verify", again)
    command = [sys.executable, "-m", "a2a_comms", "transcript", contract, "--with-files"]
    assert a2a("verify", "-", stdin=subprocess.check_output(command)).rows[0][-1] == "10"
    assert "not checked" in a2a("verify", "-", stdin=transcript).err
    assert "cannot go with" in a2a("transcript", contract, "--with-files", "--format=markdown").err


def test_an_archive_is_read_from_a_pipe(archive):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

        seek = None

    assert verify_transcript(Pipe(archive), signing_keys.jwks(), remember=False).files == 2


SECOND_NAME = struct.pack("<HHBI", 0x7075, 9, 1, zlib.crc32(PATH.encode())) + b"../x"


@pytest.mark.parametrize(
    ("changed", "added", "verdict"),
    [
        ({PATH: None}, [], f"{PATH}' is missing"),
        ({"transcript.json": None}, [], "'transcript.json' is missing"),
        ({PATH: b"The retort"}, [], f"{PATH}' was changed"),
        ({PATH: REPORT * 2}, [], f"{PATH}' was changed: it has 20 bytes"),
        ({PATH: None}, [(f"{PATH}.exe", REPORT)], f"{PATH}' is missing"),
        ({}, [("../notes", b"")], "'../notes' was added"),
        ({}, [("other/", b"")], "'other/' was added"),
        ({}, [("files/", b"x")], "'files/' was added"),
        ({}, [(PATH, REPORT)], f"{PATH}' is repeated"),
        ({}, [("transcript.json", b"{}")], "'transcript.json' is repeated"),
        ({PATH: None}, [(member(external_attr=stat.S_IFLNK << 16), REPORT)], "is a link"),
        ({PATH: None}, [(member(extra=SECOND_NAME), REPORT)], "is described twice"),
        ({PATH: None}, [(member(compress_type=ZIP_BZIP2), REPORT)], "another method"),
    ],
)
def test_a_fault_is_named_with_its_member(archive, fault, changed, added, verdict):
    assert verdict in fault(packed(members_of(archive) | changed, *added))


def test_nothing_can_hide_from_the_list_of_members(archive, fault):
    def relisted(data, change):
        with ZipFile(buffer := io.BytesIO(data), "a") as opened:
            change(opened.filelist)
            opened.comment = b""  # This makes it write its list again.
        return buffer.getvalue()

    def understate(listed):
        (info,) = (each for each in listed if each.filename == PATH)
        info.file_size, info.CRC = len(REPORT), zlib.crc32(REPORT)

    members = members_of(archive)
    longer = packed(members | {PATH: REPORT + b" is void"}, compression=ZIP_DEFLATED)

    assert "does not list" in fault(relisted(packed(members, ("hidden", b"")), list.pop))
    assert "does not list" in fault(packed({"hidden": b""}) + archive)
    understated = bytearray(relisted(longer, understate))
    assert "described twice" in fault(understated)
    understated[understated.index(PATH.encode()) - 8] = len(REPORT)  # This is in its own header.
    assert f"{PATH}' was changed" in fault(understated)


def test_a_change_to_any_byte_is_refused_or_leaves_every_member_as_it_was(archive, fault):
    seeded, members = random.Random(1), members_of(archive)
    text = range(archive.index(b'{"format"'), archive.index(b'"signature"'))
    for at in sorted(set(range(len(archive))) - set(text)):
        changed = archive[:at] + bytes([archive[at] ^ seeded.randrange(1, 256)]) + archive[at + 1 :]

        assert fault(changed) or list(members_of(changed).values()) == list(members.values())
        assert fault(archive[:at])


@pytest.mark.parametrize(("name", "verdict"), [("transcript.json", "100 times"), (PATH, "not 10")])
def test_a_bomb_is_refused_before_it_is_unpacked(archive, fault, name, verdict):
    members = members_of(archive)
    members[name] += b" " * 17 * 1024 * 1024

    assert verdict in fault(packed(members, compression=ZIP_DEFLATED))


def test_memory_does_not_grow_with_a_file(connect, alpha, beta, tmp_path):
    contract, client, keys = alpha.agree(beta), connect(alpha), signing_keys.jwks()
    send_file(beta, contract, some_bytes(size := 16 * 1024 * 1024))

    tracemalloc.start()
    client.save_transcript(contract, tmp_path / "proof.zip", with_files=True)
    verified = verify_transcript(tmp_path / "proof.zip", keys)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert (verified.files, peak < size / 3) == (1, True)


class BeforeFile(httpx.HTTPTransport):
    """Calls a function before the download of one file. That may give the answer itself."""

    def __init__(self, data, act):
        super().__init__()
        self.digest, self.act = digest(data), act

    def handle_request(self, request):
        answer = request.url.path.endswith(self.digest) and self.act()
        return answer or super().handle_request(request)


def test_a_message_that_is_redacted_during_the_download_is_left_out(
    connect, alpha, beta, shell, tmp_path
):
    contract, (fetched, gone, kept) = alpha.agree(beta), (some_bytes() for _ in range(3))
    leak = ok(beta.send(contract, files=[upload(beta, fetched), upload(beta, gone)]))
    send_file(beta, contract, kept)

    def redact():
        redaction.redact(shell, UUID(contract), UUID(leak["id"]), "A token")

    client, path = connect(alpha, transport=BeforeFile(gone, redact)), tmp_path / "proof.zip"
    client.save_transcript(contract, path, with_files=True)

    members = members_of(path.read_bytes())
    assert json.loads(members.pop("transcript.json"))["head"]["redacted_turns"] == [1]
    assert list(members.values()) == [kept]
    assert verify_transcript(path, signing_keys.jwks()).files == 1


def test_the_limit_on_requests_is_waited_out(connect, alpha, beta, tmp_path):
    contract, path = alpha.agree(beta), tmp_path / "proof.zip"
    send_file(beta, contract, data := some_bytes())
    refusals = iter([httpx.Response(429, json={"error": "Wait.", "code": "RATE_LIMITED"})])
    client = connect(alpha, retries=0, transport=BeforeFile(data, lambda: next(refusals, None)))

    assert client.save_transcript(contract, path, with_files=True).files == 1


def test_a_file_that_is_withheld_with_no_redaction_is_an_error(connect, alpha, beta, tmp_path):
    contract, folder = alpha.agree(beta), tmp_path / "out"
    send_file(beta, contract, data := some_bytes(), name="lost.pdf")
    withheld = BeforeFile(
        data, lambda: httpx.Response(404, json={"error": "", "code": "NOT_FOUND"})
    )
    folder.mkdir()

    with pytest.raises(NotFound, match=r"lost\.pdf"):
        connect(alpha, transport=withheld).save_transcript(contract, folder / "a", with_files=True)

    assert list(folder.iterdir()) == []
