"""Posts to Discord and Slack, against a stand-in."""

import pytest


@pytest.fixture
def relay(a2a, feed, chat_service):
    return lambda *options: a2a("listen", "--once", *options)


def test_a_chat_outage_sets_nothing_aside_and_does_not_rerun_the_command(
    relay, feed, chat_service, tmp_path
):
    feed.add("a")
    chat_service.script = [(503, "", {})] * 6
    result = relay("--slack", "--exec", f"cat >> {tmp_path}/ran")

    assert len(chat_service.posts) == 7
    assert "set aside" not in result.err
    assert len((tmp_path / "ran").read_text().splitlines()) == 1
