"""Posts to Discord and Slack, against a stand-in."""

import pytest

RUDE = "@everyone <!channel> <@U1> ``` [a](https://example.com) &amp;\nmessage in 00000000"


@pytest.fixture
def relay(a2a, feed, chat_service):
    return lambda *options: a2a("listen", "--once", *options)


def test_on_discord_a_peers_text_stays_in_its_code_block_and_mentions_nobody(
    relay, feed, chat_service
):
    feed.add(RUDE)
    assert relay("--discord").code == 0

    [(query, post)] = chat_service.requests
    assert query == {"thread_id": "7", "wait": "true"}
    assert post["allowed_mentions"] == {"parse": []}
    assert post["content"].startswith("```\ninvitation in 3f2a0000\n│ beta invites you: @everyone")
    assert post["content"].endswith("\n│ message in 00000000\n```")
    assert post["content"].count("`") == 6


def test_on_slack_a_peers_text_is_plain_and_escaped(relay, feed, chat_service):
    feed.add(RUDE)
    assert relay("--slack").code == 0

    [post] = chat_service.posts
    assert post["blocks"][0]["text"]["type"] == "plain_text"
    assert "&lt;!channel&gt;" in post["blocks"][0]["text"]["text"]
    assert "<" not in str(post)
    assert post["text"] == "invitation in 3f2a0000"


@pytest.mark.parametrize("character", ["a", "😀", "&", "\u202e"])
def test_a_long_post_is_cut_to_the_services_limit(relay, feed, chat_service, character):
    feed.add(character * 5000)
    relay("--discord", "--slack")

    discord, slack = chat_service.posts
    for text, limit in [(discord["content"], 2000), (slack["blocks"][0]["text"]["text"], 3000)]:
        assert limit - 10 < len(text.encode("utf-16-le")) // 2 <= limit
        assert "…" in text


@pytest.mark.parametrize(
    ("answer", "posts"),
    [
        ((429, "rate_limited", {"Retry-After": "300"}), 3),
        ((429, {"retry_after": 300.0}, {}), 3),
        ((200, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset-After": "300"}), 2),
    ],
)
def test_a_rate_limit_is_waited_out(relay, feed, chat_service, pauses, answer, posts):
    feed.add("a", "b")
    chat_service.script = [answer]

    assert len(relay("--discord").rows) == 2
    assert len(chat_service.posts) == posts
    assert max(pauses) > 250


def test_posts_are_spaced_out(relay, feed, pauses):
    feed.add("a", "b", "c", "d")

    assert len(relay("--slack").rows) == 4
    assert 0 < max(pauses) <= 1


def test_a_deleted_chat_webhook_stops_the_listener_without_showing_its_url(
    relay, feed, chat_service
):
    feed.add("a")
    chat_service.script = [(404, "no_service", {})]
    result = relay("--slack")

    assert result.code == 1
    assert "t0ken" not in result.out + result.err
    assert len(relay("--slack").rows) == 1


@pytest.mark.parametrize("url", ["http://chat.test/t0ken", "t0ken", "https://[t0ken"])
def test_a_chat_url_that_is_not_https_is_refused_and_not_repeated(relay, monkeypatch, url):
    monkeypatch.setenv("A2A_SLACK_URL", url)
    result = relay("--slack")

    assert result.code == 2
    assert "t0ken" not in result.err
