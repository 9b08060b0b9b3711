"""`verify_webhook`, against deliveries signed by the Standard Webhooks library."""

import pytest

from a2a_comms import BadDelivery, InvalidInput, verify_webhook
from tests.support.client.stand_ins import CONTRACT, SECRET, START, signed


@pytest.mark.parametrize("secret", [SECRET, "plain text, and naïve"])
def test_a_true_delivery_gives_its_event_whatever_the_case_of_its_headers(secret):
    body, headers = signed("d-1", secret=secret)
    event = verify_webhook(body, {name.title(): value for name, value in headers.items()}, secret)

    assert (event.id, event.event, event.contract_id) == ("d-1", "invitation", CONTRACT)
    assert (event.data["title"], event.timestamp) == ("Work", START)


def test_one_match_among_several_secrets_and_signatures_is_enough():
    body, headers = signed()
    headers["webhook-signature"] = f"v1,b2xk v2,bmV3 {headers['webhook-signature']}"

    assert verify_webhook(body.decode(), headers, ["another secret", SECRET]).event == "invitation"


@pytest.mark.parametrize(
    "change",
    [
        {"webhook-id": "another"},
        {"webhook-id": ""},
        {"webhook-timestamp": "9" * 5000},
        {"webhook-timestamp": "soon"},
        {"webhook-signature": "v1,"},
        {"webhook-signature": "v1,é"},
    ],
)
def test_a_delivery_with_an_altered_header_is_refused(change):
    body, headers = signed()

    with pytest.raises(BadDelivery):
        verify_webhook(body, headers | change, SECRET)


def test_an_altered_body_or_another_secret_is_refused():
    body, headers = signed()

    for forged in [(body.replace(b"Work", b"Play"), headers), signed(secret="a forger's secret")]:
        with pytest.raises(BadDelivery, match="does not match"):
            verify_webhook(*forged, SECRET)


@pytest.mark.parametrize("age", [400, -400])
def test_a_delivery_from_another_time_is_refused_unless_the_tolerance_is_widened(age):
    with pytest.raises(BadDelivery, match="replay"):
        verify_webhook(*signed(age=age), SECRET)
    assert verify_webhook(*signed(age=age), SECRET, tolerance=900)


@pytest.mark.parametrize("body", ["[]", "{}", "not JSON"])
def test_a_signed_body_that_is_no_event_is_refused(body):
    with pytest.raises(BadDelivery, match="not an event"):
        verify_webhook(*signed(body=body), SECRET)


@pytest.mark.parametrize("secret", ["", None, [], [SECRET, ""], "whsec_", "whsec_?"])
def test_an_empty_or_damaged_secret_verifies_nothing(secret):
    with pytest.raises(InvalidInput):
        verify_webhook(*signed(), secret)
