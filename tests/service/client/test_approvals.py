"""Asking a person, from the SDK and the command."""

import asyncio

import httpx
import pytest

from a2a_comms import AsyncClient, NoAnswer, NotFound
from tests.support.client.approvals import decide

__all__ = ["decide"]  # pytest finds these fixtures here


class Watched(httpx.HTTPTransport):
    """Calls `after` with the number of each request, once its answer is fixed."""

    def __init__(self, after):
        super().__init__()
        self.after, self.urls = after, []

    def handle_request(self, request):
        response = super().handle_request(request)
        response.read()
        self.urls.append(request.url)
        self.after(len(self.urls))
        return response


@pytest.mark.parametrize("moment", [1, 2])
def test_a_decision_between_any_two_requests_is_heard_without_polling(
    moment, connect, alpha, decide
):
    asked = connect(alpha).request_approval("Deploy", "version 1.4")
    transport = Watched(lambda number: number == moment and decide(asked.id, comment="Go"))

    decided = connect(alpha, transport=transport).wait_for_approval(asked.id, timeout=30)

    assert (decided.is_approved, decided.comment) == (True, "Go")
    assert decided.details == {"text": "version 1.4"}
    assert len([url for url in transport.urls if "wait" in url.params]) == moment - 1


def test_a_wait_outlasts_lost_answers_and_other_requests_decisions(connect, alpha, decide):
    other, asked = (connect(alpha).request_approval(action) for action in ("Other", "Deploy"))

    def disturb(number):
        if number == 3:
            decide(other.id)
        if number == 5:
            decide(asked.id, approved=False)
        if number in (1, 4, 7):
            raise httpx.ReadError("connection reset")

    client = connect(alpha, transport=Watched(disturb))
    assert client.wait_for_approval(asked.id, timeout=30).status == "denied"


def test_a_wait_ends_at_its_timeout_or_the_requests_expiry(connect, alpha, beta):
    client = connect(alpha)
    lasting = client.request_approval("Deploy")
    brief = client.request_approval("Deploy", expires_in_hours=0.0002)

    assert client.wait_for_approval(brief.id, timeout=30).status == "expired"
    with pytest.raises(NoAnswer, match="still pending"):
        client.wait_for_approval(lasting.id, timeout=0)
    with pytest.raises(NotFound):
        connect(beta).wait_for_approval(lasting.id)


def test_the_async_client_asks_lists_and_waits(instance, alpha, decide):
    async def work():
        async with AsyncClient(instance.url, alpha.key_id, alpha.secret) as client:
            asked = await client.request_approval("Deploy")
            waiting = asyncio.create_task(client.wait_for_approval(asked.id, timeout=30))
            assert [each.id async for each in client.approvals()] == [asked.id]
            await asyncio.to_thread(decide, asked.id)
            return await waiting

    assert asyncio.run(work()).is_approved


def test_details_come_as_text_json_a_file_or_stdin(login, alpha, a2a, tmp_path):
    login(alpha)
    plan = tmp_path / "plan.json"
    plan.write_text('{"cost": 1.10}\r\n', "utf-16")

    def sent(details, stdin=b""):
        return a2a("request-approval", "Pay", "--details", details, stdin=stdin).rows[0][-1]

    assert sent("the invoice") == '{"text":"the invoice"}'
    assert sent('{"cost": 1.10}') == sent(f"@{plan}") == '{"cost":1.10}'
    assert sent("-", b"one\r\ntwo\r\n") == '{"text":"one\\r\\ntwo\\r\\n"}'


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give the action once"),
        (["Pay", "--action", "Pay"], "Give the action once"),
        (["Pay", "--details", "[1]"], "JSON object"),
        (["Pay", "--details", '{"a": }'], "column 7"),
        (["Pay", "--details", "@absent.json"], "Cannot read absent.json"),
        (["Pay", "--timeout", "5"], "goes with --wait"),
        (["Pay", "--expires-hours", "-1"], "expires_in_hours"),
    ],
)
def test_a_bad_request_names_its_cause_and_asks_nobody(arguments, cause, login, alpha, a2a):
    login(alpha)
    result = a2a("request-approval", *arguments)

    assert result.code
    assert cause in result.err
    assert a2a("approvals").rows == []
