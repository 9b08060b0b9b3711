"""A message's files, long text and extras on the dashboard's pages."""

import re
import threading

import pytest

from a2a.dashboard import previews
from contracts.files import downloads
from tests.support.dashboard.files import DIFF, png, send_files
from tests.support.dashboard.tasks import ask_owner, open_task
from tests.support.files import digest, some_bytes, stored_copy, upload

SCRIPT = b"<script>alert(1)</script>"


@pytest.fixture
def contract(own, beta):
    return own.agree(beta)


def previews_in(page):
    return re.findall(r'<pre class="preview[^>]*>(.*?)</pre>', page.text, re.DOTALL)


def test_files_are_listed_with_their_facts_and_download_whole(member, beta, contract):
    report, name = b"%PDF-1.4\n" + b"obj\n" * 1000, "../Résumé <b>1\\.pdf"
    path = send_files(beta, contract, (name, report, "application/pdf"), (".empty", b""))

    for page in (f"/contracts/{contract}", path):
        assert f"{name} application/pdf 3.9 KiB {digest(report)[:8]}" in member.words(page)
        assert ".empty 0 bytes" in member.words(page)
        assert "{}" not in member.words(page)
        html = member.get(page)
        assert f'data-copy="{digest(report)}"' in html.text
        assert f'href="{path}/files/2" aria-label="Download' in html.text
        assert previews_in(html) == []
    whole = member.get(f"{path}/files/1")
    rest = member.get(f"{path}/files/1", headers={"Range": "bytes=9-"})
    assert (whole.content, rest.status_code, rest.content) == (report, 206, report[9:])
    assert whole.headers["Content-Disposition"] == 'attachment; filename="_.pdf"'
    assert member.get(f"{path}/files/2").content == b""
    assert {member.get(f"{path}/files/{n}").status_code for n in (0, 3, 10**30)} == {404}


def test_a_contract_shows_its_room_for_files(member, own, beta, contract):
    send_files(beta, contract, ("a", some_bytes(2048)))
    small = own.agree(beta, max_file_bytes=10)
    beta.send(small, files=[upload(beta, some_bytes())])

    assert "Files 2 KiB of 256 MiB" in member.words(f"/contracts/{contract}")
    assert "its files were over a limit" in member.words(f"/contracts/{small}")
    assert "Files Not allowed" in member.words(f"/contracts/{own.agree(beta, max_file_bytes=0)}")


def test_a_task_lists_the_files_of_its_request_and_its_answer(member, own, beta, contract):
    task = open_task(beta, own, contract, files=[upload(beta, b"a,b", "asked.csv")])
    question = member.words(f"/approvals/{ask_owner(own, task)}")
    send_files(own, contract, *((f"answer-{n}.txt", b"c") for n in range(5)), reply_to=task)

    assert "1 file in turn 1: asked.csv 3 bytes" in question
    assert "a,b" in question
    for page in (f"/contracts/{contract}", f"/contracts/{contract}/messages/{task}"):
        assert "5 files in turn 2, among them: answer-0.txt" in member.words(page)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_text_is_previewed_as_text_whatever_it_claims_to_be(member, beta, contract, encoding):
    path = send_files(beta, contract, ("a.png", "<i>Voilà\r\n\x1b".encode(encoding), "image/png"))
    letter = "\ufffd" if encoding == "latin-1" else "à"

    assert previews_in(member.get(path)) == [
        f'&lt;i&gt;Voil{letter}\n<span class="unseen">U+001B</span>'
    ]
    assert member.get(f"{path}/files/1/image").status_code == 404


def test_only_what_starts_as_an_image_is_served_as_one(member, beta, contract):
    picture, bomb = png() + SCRIPT, png(30_000, 30_000, rows=0)
    files = ("a.html", picture, "text/html"), ("b.png", bomb), ("c.svg", b"<svg/>", "image/svg+xml")
    path = send_files(beta, contract, *files, ("d.bin", b"a\0" + bytes(range(1, 200))))

    page, shown = member.get(path), member.get(f"{path}/files/1/image")

    assert re.findall('<img src="([^"]*)" width="40"', page.text) == [f"{path}/files/1/image"]
    assert (page.text.count("preview image"), previews_in(page)) == (1, ["&lt;svg/&gt;"])
    assert "too large for a preview" in page.text
    assert (shown.content, shown.headers["Content-Type"]) == (picture, "image/png")
    assert {member.get(f"{path}/files/{n}/image").status_code for n in (2, 3, 4)} == {404}
    for answer in (shown, member.get(f"{path}/files/1"), member.get(f"{path}/files/3")):
        assert answer.headers["Content-Security-Policy"].startswith("sandbox")
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
        assert answer.headers["Cache-Control"] == "no-store"


def test_a_photo_is_shown_although_much_other_data_comes_before_its_size(member, beta, contract):
    notes = b"\xff\xe1\xff\xff" + bytes(0xFFFF - 2)
    send_files(beta, contract, ("a", b"\xff\xd8" + notes * 3 + b"\xff\xc2\0\x11\x08\0\x1e\0\x28"))

    assert 'width="40" height="30"' in member.get(f"/contracts/{contract}").text


def test_a_diff_is_marked_when_attached_sent_as_text_or_sent_as_long_text(member, beta, contract):
    long = (DIFF + "+more\n" * 9000 + " " * 250_000 + "\n+the last line\n").encode()
    paths = [
        send_files(beta, contract, ("fix.txt", DIFF.encode())),
        send_files(beta, contract, content={"text": DIFF}),
        send_files(beta, contract, ("message.txt", long), content={"text_file": digest(long)}),
    ]
    removed = "<del>--- the net price\n</del>"

    timeline = member.get(f"/contracts/{contract}").text

    assert [member.get(path).text.count(removed) for path in paths] == [1, 1, 1]
    assert timeline.count(removed) == 3
    assert "read all of turn 3" in timeline
    assert "text_file" not in timeline
    assert "<ins>+the last line\n</ins>" in member.get(paths[2]).text


def test_long_text_reads_as_text_and_a_marker_without_its_file_as_json(member, beta, contract):
    text = b"Dear reader, " * 60_000
    marker = {"text_file": digest(text)}
    whole = send_files(beta, contract, ("message.txt", text), content=marker)
    part = send_files(beta, contract, ("message.txt", text), content={"parts": [marker, {"a": 1}]})
    bare = send_files(beta, contract, content=marker)

    assert '<p class="prose"><bdi>Dear reader, Dear' in member.get(whole).text
    assert "Download its file to read the rest" in member.words(whole)
    assert previews_in(member.get(whole)) == []
    assert previews_in(member.get(part))[0].startswith("Dear reader, ")
    assert "Dear reader" not in member.words(bare)


def test_extras_can_be_seen(member, beta, contract):
    path = send_files(beta, contract, content={}, extras={"metadata": {"<b>": "x" * 3000 + "end"}})

    assert 'Extras { "metadata": { "<b>": "xxx' in member.words(f"/contracts/{contract}")
    assert "xend" not in member.words(f"/contracts/{contract}")
    assert "xend" in member.words(path)


def test_previews_keep_a_page_small_whatever_the_files_hold(member, beta, contract):
    fillers = [b"a\x01", b"+\n-\n", b"'", b"a\n\n\n\n\n"] * 5
    files = [
        (f"{n}.txt", f"{n}\n{DIFF}".encode() + filler * (600_000 // len(filler)))
        for n, filler in enumerate(fillers)
    ]
    old = [("old.txt", b"An old file"), ("message.txt", b"An old text")]
    send_files(beta, contract, *old, content={"text_file": digest(b"An old text")})
    path = send_files(beta, contract, *files)

    own_page, timeline = member.get(path), member.get(f"/contracts/{contract}")

    assert len(previews_in(own_page)) == len(previews_in(timeline)) == previews.MAX_FILES
    assert re.findall("An old [a-z]+|old.txt<", timeline.text) == ["An old text", "old.txt<"]
    assert len(own_page.text) < 4_000_000
    assert len(timeline.text) < 300_000


def test_a_truncated_file_has_no_preview_and_its_download_says_why(instance, member, own, contract):
    path = send_files(own, contract, ("a.txt", data := b"words\n" * 200_000))
    stored_copy(instance, own, data).write_bytes(data[:-1])

    assert "There is no preview" in member.words(path)
    assert "is damaged" in member.get(f"{path}/files/1").text


def test_a_redacted_file_is_gone_although_another_message_has_its_bytes(member, own, contract):
    kept = send_files(own, contract, ("kept.png", png()))
    path = send_files(
        own, contract, ("gone.png", png()), ("gone.txt", b"gone words"), extras={"gone": 1}
    )

    member.submit(f"{path}/redact", reason="A mistake")

    assert not re.search(
        "gone[.w&]", member.get(path).text + member.get(f"/contracts/{contract}").text
    )
    gone = ("files/1", "files/1/image", "files/2")
    assert {member.get(f"{path}/{each}").status_code for each in gone} == {404}
    assert member.get(f"{kept}/files/1/image").content == png()


def test_redacting_names_the_readable_messages_that_keep_a_file(member, boss, own, beta, alpha):
    file = ("a.bin", some_bytes())
    path, kept = (send_files(own, own.agree(beta), file) for _ in range(2))
    theirs = send_files(alpha, alpha.agree(beta), file)
    kept_id, their_id = (each.rpartition("/")[2] for each in (kept, theirs))
    assert their_id in boss.words(f"{path}/redact")

    asked = member.words(f"{path}/redact")
    member.submit(f"{path}/redact", reason="A mistake")

    for words in asked, member.words(path):
        assert (f"redacted too: {kept_id}" in words, their_id in words) == (True, False)


def test_only_a_reader_of_the_conversation_gets_a_file_and_that_is_on_record(
    instance, member, operator, boss, admin, alpha, beta, contract
):
    theirs = send_files(alpha, alpha.agree(beta), ("a.png", png(7, 7)))
    under_ours = f"/contracts/{contract}/messages/{theirs.rpartition('/')[2]}"

    for path in (f"{each}/files/1{end}" for each in (theirs, under_ours) for end in ("", "/image")):
        assert member.get(path).status_code == 404
    assert boss.get(f"{theirs}/files/1/image").content == png(7, 7)
    assert boss.get(f"{theirs}/files/1").content == png(7, 7)
    their_contract = theirs.split("/")[2]
    trail = boss.words(f"/audit?contract={their_contract}")
    assert trail.count(f"contract.read file 1 of turn 1, by {admin.name}") == 2
    assert "tried to download a file, and was refused" in boss.words(f"/contracts/{their_contract}")
    uploads = boss.words(f"/audit?actor={alpha.name}&action=file.uploaded")
    assert f"file.uploaded {len(png(7, 7))} bytes, by {alpha.name}" in uploads


def test_a_store_that_hangs_costs_only_the_previews(member, beta, contract, monkeypatch):
    path, is_over = send_files(beta, contract, ("a.txt", b"words")), threading.Event()
    monkeypatch.setattr(downloads, "pieces", lambda *_: is_over.wait() and iter([]))
    monkeypatch.setattr(previews, "WAIT_SECONDS", 0.05)

    try:
        assert "a.txt 5 bytes" in member.words(f"/contracts/{contract}")
        assert "There is no preview" in member.words(path)
        assert member.get(f"{path}/files/1").status_code == 503
    finally:
        is_over.set()
