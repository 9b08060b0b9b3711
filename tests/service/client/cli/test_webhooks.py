"""Managing webhooks with `a2a webhook`."""

from tests.support.client.stand_ins import SECRET


def test_a_webhook_is_set_with_v1s_flags_listed_and_removed(pair, a2a, chat_service):
    url = f"{chat_service.url}/Hook?a=1&b=2+3"
    events = ["--events", "invitation", "contract.*,message"]
    saved = a2a("webhook", "set", *events, "--url", url, "--secret", SECRET, "--json").json

    assert (saved["url"], saved["events"]) == (url, ["invitation", "contract.*", "message"])
    assert a2a("webhook", "set", "--url", url, "--json").json["events"] == saved["events"]
    assert [row[1:3] for row in a2a("webhook", "get").rows] == [[url, "active"]]
    assert a2a("webhook", "remove", "--url", url).code == 0
    assert a2a("webhook").rows == []
    assert a2a("webhook", "remove", "--url", url).code == 1


def test_the_url_can_be_an_argument_wherever_it_stands(pair, a2a, chat_service):
    first, second = (f"{chat_service.url}/{path}" for path in "ab")
    saved = a2a("webhook", "set", first, "--events", "message", "invitation", "--json").json
    other = a2a("webhook", "set", "--events", "message", second, "--json").json

    assert (saved["url"], saved["events"]) == (first, ["message", "invitation"])
    assert (other["url"], other["events"]) == (second, ["message"])
    for which in (second, other["id"]):
        assert a2a("webhook", "rotate-secret", which, "--json").json["url"] == second
    assert a2a("webhook", "set").code == a2a("webhook", "set", first, "--url", second).code == 2
    assert a2a("webhook", "remove", first).code == 0
    assert [row[1] for row in a2a("webhook").rows] == [second]


def test_bad_input_says_what_is_valid(pair, a2a, chat_service):
    assert "webhook set" in a2a("webhook", "test").err
    assert "invitation" in a2a("webhook", "set", "--url", chat_service.url, "--events", "no").err
    assert "2h" in a2a("webhook", "replay", "--since", "yesterday").err
    assert a2a("webhook", "replay").code == 2

    for path in "ab":
        a2a("webhook", "set", "--url", f"{chat_service.url}/{path}")
    assert "Say which webhook" in a2a("webhook", "test").err
