"""Reading a conversation: its Markdown, the way to any turn, and pages that stay true."""

import re

import pytest

from contracts.messages import audit_check
from oversight import timelines
from tests.support.dashboard.files import page_of, send_files
from tests.support.dashboard.tasks import act, add_loop, ask_owner, delegate, open_task
from tests.support.dashboard.timelines import cursor_in, turns_in
from tests.support.files import digest, stored_copy
from tests.support.peer import ok

MARKDOWN = "**Look** at `this`"
FORMATTED = "<strong>Look</strong> at <code>this</code>"


@pytest.fixture
def contract(own, beta):
    return own.agree(beta)


@pytest.fixture
def twelve_turns(own, contract, monkeypatch):
    """The pages of the messages, in a contract that shows four turns at a time."""
    monkeypatch.setattr(timelines, "TURNS_PER_PAGE", 4)
    return [page_of(ok(own.send(contract, {"text": "hunter2"}))) for _ in range(12)]


def is_reloaded(poll):
    return poll.headers.get("HX-Refresh") == "true"


def test_text_is_markdown_with_its_source_wherever_it_is_read(member, own, beta, contract):
    task, long = open_task(beta, own, contract, MARKDOWN), MARKDOWN.encode()
    question = ask_owner(own, task, details={"text": MARKDOWN})
    as_file = send_files(beta, contract, ("message.txt", long), content={"text_file": digest(long)})
    places = {
        f"/contracts/{contract}": 3,
        f"/approvals/{question}": 3,
        f"/contracts/{contract}/messages/{task}": 1,
        as_file: 1,
        f"/contracts/{own.agree(beta, description=MARKDOWN)}": 1,
    }

    for path, times in places.items():
        html = member.get(path).text
        assert (html.count(FORMATTED), html.count(MARKDOWN)) == (times, times), path


def test_a_long_question_is_whole_on_its_own_page(member, own, beta, contract):
    question = ask_owner(own, open_task(beta, own, contract), details={"text": "x" * 5000 + "end"})

    assert "xxx There is more: read all of the question" in member.words(f"/contracts/{contract}")
    assert "xend" in member.words(f"/approvals/{question}")


def test_what_is_to_be_approved_and_an_attached_file_are_shown_exactly(member, own, contract):
    asked = ok(own.post("/approvals", {"action": "Run", "details": {"text": MARKDOWN}}))["id"]

    for path in (f"/approvals/{asked}", send_files(own, contract, ("a.md", MARKDOWN.encode()))):
        html = member.get(path).text
        assert (FORMATTED in html, MARKDOWN in html) == (False, True)


def test_any_turn_opens_marked_among_its_neighbours(member, contract, twelve_turns):
    def opened(turn):
        page = member.get(f"/contracts/{contract}?turn={turn}")
        [marked] = re.findall(r'id="turn-(\d+)" aria-current', page.text)
        assert f'href="/contracts/{contract}/close"' in page.text
        return int(marked), turns_in(page), "no such turn" in page.text

    assert opened(1) == (1, [1, 2, 3, 4], False)
    assert opened(6) == (6, [5, 6, 7, 8], False)
    assert opened(12) == (12, [9, 10, 11, 12], False)
    assert opened(10**30) == (12, [9, 10, 11, 12], True)
    assert "must be a whole number" in member.get(f"/contracts/{contract}?turn=x").text


def test_a_page_of_earlier_turns_follows_a_close_and_a_redaction_but_gets_no_turn(
    member, boss, beta, contract, twelve_turns
):
    path = f"/contracts/{contract}"
    page = member.get(f"{path}?turn=1")
    assert f'hx-get="{path}/news"' in page.text
    ok(beta.act("close", contract))

    news = member.poll(f"{path}/news?{cursor_in(page)}")

    assert ("Closed" in news.text, f"{path}/close" in news.text) == (True, False)
    assert (turns_in(news), cursor_in(news)) == ([], cursor_in(page))
    boss.submit(f"{twelve_turns[0]}/redact", reason="A password")
    assert is_reloaded(member.poll(f"{path}/news?{cursor_in(news)}"))
    assert not is_reloaded(member.poll(f"{path}/news?{cursor_in(member.get(f'{path}?turn=1'))}"))


def test_a_redaction_is_noticed_although_the_page_has_read_past_its_entry(member, own, contract):
    message, path = page_of(ok(own.send(contract))), f"/contracts/{contract}"
    member.submit(f"{message}/redact", reason="A password")
    overtaken = cursor_in(member.get(path)).replace("redactions=1", "redactions=0")

    assert is_reloaded(member.poll(f"{path}/news?{overtaken}"))


def test_the_pages_of_a_message_and_a_question_follow_a_redaction_and_a_close(
    instance, member, own, beta, contract
):
    question = f"/approvals/{ask_owner(own, open_task(beta, own, contract))}"
    message = page_of(ok(own.send(contract, {"text": "hunter2"})))
    assert f'hx-get="{message}"' in member.get(message).text
    recorded = len(instance.audit("contract_id", contract))
    assert not re.search('hunter2|id="message"', member.poll(message).text)
    assert len(instance.audit("contract_id", contract)) == recorded

    member.submit(f"{message}/redact", reason="A password")
    ok(beta.act("close", contract))

    for news in (member.poll(message).text, member.poll(question).text):
        assert re.findall('hunter2|Redacted by|Active|/redact"', news) == ["Redacted by"]
        assert "Closed" in news


def test_a_loops_page_keeps_the_states_of_its_rows_current(member, own, alpha, beta, gamma):
    task, hidden = delegate(beta, own)["id"], delegate(alpha, gamma)["id"]
    act(own, task, "end", state="failed", reason="No")

    news = member.poll(f"/loops/{add_loop(own, beta)}?task={task}&task={hidden}").text

    assert re.findall(r'id="state-([\w-]+)".*</svg>(\w+)', news) == [(task, "Failed")]


def test_no_form_opens_or_stays_open_for_what_is_done_already(member, own, beta, contract):
    message, job = page_of(ok(own.send(contract))), f"/jobs/{delegate(own, beta)['job_id']}"
    forms = {
        f"{message}/redact": "has already redacted this",
        f"/contracts/{contract}/close": "has already ended",
        f"{job}/stop": "has already stopped",
    }

    for form, why in forms.items():
        assert f'hx-get="{form}"' in member.get(form).text
        assert member.poll(form).status_code == 200
        assert member.submit(form, reason="Once").status_code == 302
        assert is_reloaded(member.poll(form))
        for page in (member.get(form), member.submit(form, reason="Twice")):
            assert (page.status_code, why in page.text, "<form" in page.text) == (409, True, False)
            assert f'href="{form.rpartition("/")[0]}">Back to' in page.text


def test_no_form_opens_for_a_finished_job_or_for_a_peers_message(member, own, beta, contract):
    task = delegate(own, beta)
    act(beta, task["id"], "end", state="failed", reason="No")

    assert "has already finished" in member.get(f"/jobs/{task['job_id']}/stop").text
    assert member.get(f"{page_of(ok(beta.send(contract)))}/redact").status_code == 403


def test_a_refused_download_is_a_page_that_says_why(instance, member, own, contract, monkeypatch):
    path = f"/contracts/{contract}"
    lost = send_files(own, contract, ("a.txt", data := b"words\n" * 200_000))
    erased = send_files(own, contract, ("b.txt", b"more words"))
    stored_copy(instance, own, data).unlink()
    member.submit(f"{erased}/redact", reason="A mistake")
    monkeypatch.setattr(audit_check, "first_difference", lambda *_: "terms")
    reasons = {
        f"{path}/transcript": "differs from the audit trail",
        f"{lost}/files/1": "no longer has this file",
        f"{erased}/files/1": "was redacted",
    }

    # With this attribute, a browser saves whatever comes back.
    assert not re.search(r"<a [^>]* download[ >]", member.get(path).text)
    for address, why in reasons.items():
        page = member.get(address)
        assert "Content-Disposition" not in page.headers
        assert re.search(f"was not downloaded</h1>.*{why}", page.text, re.DOTALL)
