import pytest

from webhooks.delivery import chat


@pytest.mark.parametrize("url", ["https://10.0.0.1/", "ftp://example.org/", "discord", ""])
def test_a_bad_address_is_refused_and_kept_in_the_form(member, url):
    page = member.submit("/alerts", url=url)

    assert (page.status_code, f'name="url" value="{url}"' in page.text) == (400, True)


def test_a_chat_post_that_is_cut_keeps_the_newest_turn_of_the_switch():
    turns = [{"kind": "switch", "text": f"turn {n}", "url": None} for n in range(7)]

    content = chat.discord({"alerts": turns, "url": None})["content"]

    assert content.split("\n") == ["`turn 5`", "`turn 6`", "`And 5 more.`"]


def test_a_slack_notification_gives_the_newest_state():
    alerts = [{"kind": "switch", "text": f"turned {state}", "url": "/"} for state in ("off", "on")]

    assert chat.slack({"alerts": alerts, "url": "/"})["text"] == "turned on"
