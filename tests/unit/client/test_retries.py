"""Retries and paging, against a scripted transport."""

import asyncio

import httpx
import pytest

from a2a_comms import (
    AsyncClient,
    BadResponse,
    Client,
    InvalidInput,
    RateLimited,
    Refused,
    Unreachable,
)
from a2a_comms.sdk.models import Page
from a2a_comms.sdk.pagination import Paginator

KEY = {"key_id": "k", "status": "revoked", "created_at": "2027-01-15T08:00:00Z", "novel": 1}


def refusal(status, code, **headers):
    return httpx.Response(status, json={"error": "No.", "code": code}, headers=headers)


def scripted(*answers, **options):
    requests = []

    def answer(request):
        requests.append(request)
        result = answers[min(len(requests), len(answers)) - 1]
        if isinstance(result, Exception):
            raise result
        return result

    transport = httpx.MockTransport(answer)
    return Client("https://a2a.test", "k", "s3cret", transport=transport, **options), requests


@pytest.mark.parametrize(
    "failure",
    [
        httpx.ConnectError("refused"),
        httpx.ReadTimeout("slow"),
        httpx.Response(502, text="<html>"),
        httpx.Response(504),
        refusal(503, "UNAVAILABLE"),
        refusal(429, "RATE_LIMITED"),
        refusal(401, "NONCE_REPLAY"),
    ],
)
def test_a_retry_has_a_new_nonce_and_the_same_idempotency_key(failure, pauses):
    client, requests = scripted(failure, failure, httpx.Response(200, json=KEY))

    assert client.revoke_key("k").raw == KEY
    assert len({request.headers["X-Nonce"] for request in requests}) == 3
    assert len({request.headers["X-Idempotency-Key"] for request in requests}) == 1
    assert 0 < pauses[0] <= pauses[1]


@pytest.mark.parametrize(("status", "code"), [(503, "SYSTEM_FROZEN"), (409, "X"), (401, "X")])
def test_a_firm_refusal_is_not_retried(status, code):
    client, requests = scripted(refusal(status, code))

    with pytest.raises(Refused) as caught:
        client.accept("1")
    assert (caught.value.code, caught.value.idempotency_key, len(requests)) == (code, None, 1)


def test_retry_after_is_honoured_unless_it_is_too_long(pauses):
    waits = (refusal(429, "RATE_LIMITED", **{"Retry-After": wait}) for wait in ("7", "900"))
    client, _ = scripted(*waits)

    with pytest.raises(RateLimited) as caught:
        client.me()
    assert caught.value.retry_after == 900
    assert [int(pause) for pause in pauses] == [7]


def test_giving_up_says_whether_the_write_may_have_happened():
    with pytest.raises(Unreachable) as never_sent:
        scripted(httpx.ConnectError("refused"))[0].accept("1", idempotency_key="mine")
    with pytest.raises(Unreachable) as unknown:
        scripted(httpx.ReadError("reset"), httpx.ConnectError("refused"))[0].accept(
            "1", idempotency_key="mine"
        )

    assert (never_sent.value.idempotency_key, unknown.value.idempotency_key) == (None, "mine")


@pytest.mark.parametrize(
    "answer",
    [
        httpx.Response(308, headers={"Location": "https://elsewhere.test/"}),
        httpx.Response(200, text="Welcome"),
        httpx.Response(200, json={"id": 5}),
        httpx.Response(404, json=["what"]),
    ],
)
def test_a_foreign_answer_is_an_error_and_no_redirect_is_followed(answer):
    client, requests = scripted(answer)

    with pytest.raises(BadResponse):
        client.me()
    assert len(requests) == 1


@pytest.mark.parametrize("id", ["", " ", "..", "1/close"])
def test_an_id_cannot_name_another_endpoint(id):
    client, requests = scripted()

    with pytest.raises(InvalidInput):
        client.contract(id)
    assert requests == []


def test_no_repr_holds_a_secret():
    new = {
        "key_id": "k2",
        "signing_secret": "s3cret2",
        "old_key_id": "k1",
        "old_key_expires_at": KEY["created_at"],
    }
    client, _ = scripted(httpx.Response(200, json=new))

    assert "s3cret" not in repr([client.rotate_key(), client, vars(client)])


@pytest.mark.parametrize("change", ["none", "each item leaves", "new items arrive"])
def test_a_walk_gives_each_item_once_while_the_list_changes(change):
    class Item(int):
        id = property(str)

    items, seen, walk = [Item(number) for number in range(25)], [], Paginator()
    while number := walk.next_page:
        data = tuple(items[(number - 1) * 10 : number * 10])
        for item in walk.take(Page({}, data, len(items), number, 10)):
            seen.append(item)
            if change == "each item leaves":
                items.remove(item)
        if change == "new items arrive":
            items.insert(0, Item(100 + number))

    assert seen == list(range(25))


@pytest.mark.parametrize("fault", [httpx.ReadTimeout("slow"), httpx.ReadError("Bad descriptor")])
class TestARequestThatOutlastsItsClient:
    """Background threads end quietly on `RuntimeError`, and would print any error of httpx."""

    def test_it_fails_as_a_later_call_would_and_announces_no_retry(self, fault, pauses, caplog):
        def hang(request):
            client.disconnect()
            raise fault

        client = Client("https://a2a.test", "k", "s3cret", transport=httpx.MockTransport(hang))

        with caplog.at_level("DEBUG", "a2a_comms"), pytest.raises(RuntimeError, match="closed"):
            client.me()
        assert (pauses, caplog.messages) == ([], [])

    def test_the_async_client_does_the_same(self, fault, caplog):
        async def hang(request):
            await client.disconnect()
            raise fault

        client = AsyncClient("https://a2a.test", "k", "s3cret", transport=httpx.MockTransport(hang))

        with caplog.at_level("DEBUG", "a2a_comms"), pytest.raises(RuntimeError, match="closed"):
            asyncio.run(client.me())
        assert caplog.messages == []
