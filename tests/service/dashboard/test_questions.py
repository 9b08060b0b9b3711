import re

import pytest

from oversight import task_summaries
from tests.support.dashboard.tasks import act, ask_owner, claimed_task, open_task
from tests.support.peer import ok

OPTIONS = ["main", "next"]


@pytest.fixture
def task(own, beta):
    return claimed_task(beta, own)


def buttons(page):
    found = re.findall(r'name="decision" value="(\w+)">(.*?)</button>', page.text)
    return {re.sub("<[^>]*>", "", label): value for value, label in found}


@pytest.mark.parametrize(
    ("kind", "options", "offered"),
    [
        ("question", OPTIONS, ["main", "next", "Send answer", "Decline"]),
        ("question", None, ["Send answer", "Decline"]),
        ("approval", OPTIONS, ["main", "next", "Deny"]),
        ("approval", None, ["Approve", "Deny"]),
    ],
)
def test_the_form_fits_what_was_asked_and_is_beside_its_task(
    member, own, task, kind, options, offered
):
    asked = ask_owner(own, task.id, kind=kind, options=options, details={"repository": "shop"})

    for path in (f"/approvals/{asked}", task.page):
        page, words = member.get(path), member.words(path)
        assert list(buttons(page)) == offered
        assert ('<textarea name="answer"' in page.text) == (kind == "question")
        for shown in ("Which branch?", '"shop"', f"Task {task.id[:8]} Working", "Count the stock"):
            assert shown in words


@pytest.mark.parametrize(
    ("button", "outcome", "result"),
    [
        ("next", "answered", ("approved", "next", "Typed")),
        ("Send answer", "answered", ("approved", "Typed", None)),
        ("Decline", "declined", ("denied", None, "Typed")),
    ],
)
def test_each_button_reaches_the_agent_with_what_was_typed(
    member, operator, own, task, button, outcome, result
):
    path = f"/approvals/{ask_owner(own, task.id, options=OPTIONS)}"

    sent = member.submit(path, decision=buttons(member.get(path))[button], answer="Typed")

    told = ok(own.get(path))
    assert (told["status"], told["answer"], told["comment"]) == result
    listing = member.words(sent.headers["Location"])
    assert f"You {outcome} the question, and {own.name} was told." in listing
    assert f"A question from {own.name} · {outcome} by {operator.name}" in listing
    assert f"{operator.name} {outcome} it" in member.words(path)
    assert "Typed" in member.words(path)
    assert f"{outcome.title()} Which branch? {result[1] or ''}" in member.words(task.page)


def test_an_answer_from_the_contracts_page_leads_back_there(member, own, task):
    path = f"/approvals/{ask_owner(own, task.id, kind='approval', options=OPTIONS)}"
    assert 'name="back" value="contract"' in member.get(task.page).text

    sent = member.submit(path, decision="0", back="contract")

    assert sent.headers["Location"] == task.page
    assert ok(own.get(path))["answer"] == "main"
    assert buttons(member.get(task.page)) == {}


def test_a_question_is_worded_as_one_wherever_it_waits(member, own):
    ask_owner(own, None)

    assert f"{own.name} has a question: Which branch?" in member.words("/")
    assert f"A question from {own.name}" in member.words("/approvals")


def test_a_faulty_answer_is_refused_and_its_words_are_kept(settings, member, own, task):
    path = f"/approvals/{ask_owner(own, task.id, options=OPTIONS)}"
    long = "x" * (settings.A2A_MAX_TEXT_LENGTH + 1)

    for decision, words in (("approve", " "), ("approve", long), ("2", "Mine"), ("-1", "Mine")):
        refused = member.submit(path, decision=decision, answer=words)
        assert refused.status_code == 400
        assert 'role="alert"' in refused.text
        assert f">{words}</textarea>" in refused.text

    assert ok(own.get(path))["status"] == "pending"


def test_whoever_answers_second_sees_the_first_answer_and_keeps_their_own(
    boss, admin, member, own, task
):
    path = f"/approvals/{ask_owner(own, task.id)}"
    boss.submit(path, decision="approve", answer="The first word")

    late = member.submit(path, decision="approve", answer="My careful words")

    assert late.status_code == 409
    for shown in (f"{admin.name} has already answered", "The first word", "My careful words"):
        assert shown in late.text


def test_an_answer_to_a_task_that_has_ended_is_refused_and_kept(member, own, beta, task):
    path = f"/approvals/{ask_owner(own, task.id)}"
    act(beta, task.id, "cancel", reason="Found it myself")

    late = member.submit(path, decision="approve", answer="My careful words")

    assert late.status_code == 409
    assert "My careful words" in late.text
    assert "Found it myself" in late.text
    assert "Nobody answered, and it expired just now." in member.words(path)


def test_a_poll_brings_each_form_once_and_then_only_its_status(monkeypatch, member, own, task):
    monkeypatch.setattr(task_summaries, "MAX_PENDING", 2)
    first, second, third = (ask_owner(own, task.id) for _ in range(3))

    def poll(*known):
        news = member.poll(f"{task.page}/news?" + "&".join(f"approval={each}" for each in known))
        patterns = 'action="/approvals/(.*?)"', 'name="approval" value="(.*?)"'
        return [re.findall(each, news.text) for each in patterns]

    assert poll() == [[first, second], [first, second]]
    assert poll(first) == [[second], [first, second]]
    member.submit(f"/approvals/{first}", decision="deny")
    assert poll(first, second) == [[], [second]]
    assert poll(second) == [[third], [second, third]]


def test_a_question_shows_its_request_however_long_ago_and_reading_it_is_on_record(
    instance, member, own, beta, task
):
    path = f"/approvals/{ask_owner(own, task.id)}"
    ok(beta.post("/tasks", {"task_id": task.id, "content": {"text": "Only aisle 2"}}))
    open_task(beta, own, task.contract, "Another matter")
    for _ in range(10):
        ok(beta.send(task.contract))

    pages = member.poll(path), member.poll(path)

    for page in pages:
        assert re.findall(r'id="turn-(\d+)"', page.text) == [*map(str, (1, 2, *range(4, 14)))]
        assert "<form" not in page.text
    actions = [entry["action"] for entry in instance.audit("contract_id", task.contract)]
    assert actions.count("contract.read") == 1
