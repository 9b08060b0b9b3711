"""`a2a listen` and `Client.events`, against a feed that the test controls."""

from itertools import islice

import httpx
import pytest

from a2a_comms import Client, CursorExpired, Unauthorized
from tests.support.client.listening import hear, titles

__all__ = ["hear"]  # pytest finds these fixtures here


DOWN = (503, {"error": "A store is down.", "code": "UNAVAILABLE"}, {})


def test_events_outlasts_an_outage_and_backs_off(feed, pauses):
    feed.add("a", "b", "c")
    feed.script = [DOWN, (502, "", {}), (500, "", {})] * 2

    with Client() as client:
        assert [event.seq for event in islice(client.events(after=1), 2)] == [2, 3]
    assert len(pauses) == 6
    assert pauses[0] < pauses[2] < pauses[4]


def test_events_gives_up_on_a_revoked_key_and_on_a_changed_epoch(feed):
    feed.add("a", "b", "c")
    feed.script = [(401, {"error": "Revoked.", "code": "KEY_DEACTIVATED"}, {})]

    with Client() as client:
        with pytest.raises(Unauthorized):
            next(client.events())
        events = client.events()
        assert [next(events).seq, next(events).seq] == [1, 2]
        feed.restore(keep=3)
        with pytest.raises(CursorExpired, match="backup"):
            next(events)


def test_latest_is_fixed_as_a_number_before_any_wait_which_the_read_timeout_outlasts(feed):
    feed.add("a")
    asked = []

    class Watching(httpx.HTTPTransport):
        def handle_request(self, request):
            asked.append((request.url.query, request.extensions["timeout"]["read"]))
            response = super().handle_request(request)
            feed.add("b")
            return response

    with Client(timeout=5, transport=Watching()) as client:
        assert next(client.events("latest", wait=60)).seq == 2
    assert asked == [(b"after=latest", 5), (b"after=1&wait=60", 65)]


def test_each_cursor_goes_on_where_it_stopped(hear, feed):
    feed.add("a", "b", "c")
    assert titles(hear().out) == ["a", "b", "c"]
    assert hear("--cursor", "late", "--from-now").out == ""

    feed.add("d")
    assert titles(hear().out) == titles(hear("--cursor", "late", "--from-now").out) == ["d"]
    assert titles(hear("--after", 2).out) == ["c", "d"]
    feed.agent = "gamma"
    assert titles(hear().out) == ["a", "b", "c", "d"]


def test_a_place_that_the_feed_lacks_is_refused_and_leaves_the_cursor_alone(hear, feed):
    feed.add("a")
    hear()

    assert "CURSOR_EXPIRED" in hear("--after", 9).err
    assert hear() == (0, "", "")


def test_a_pruned_feed_is_read_from_its_oldest_event_with_a_warning(hear, feed):
    feed.add("a")
    hear()
    feed.add("b", "c")
    feed.oldest = 3

    result = hear()
    assert titles(result.out) == ["c"]
    assert "may have been missed" in result.err


@pytest.mark.parametrize("new", [[], ["x"], ["x", "y", "z"]])
def test_after_a_restore_only_the_new_events_are_heard_though_they_reuse_numbers(hear, feed, new):
    feed.add("a", "b", "c")
    hear()
    feed.restore(keep=1)
    feed.add(*new)

    result = hear()
    assert titles(result.out) == new
    assert "Warning: Cannot go on after event 3" in result.err
    assert hear() == (0, "", "")


def test_a_damaged_cursor_is_reported_and_not_guessed_at(hear, feed, profile_file):
    feed.add("a")
    hear()
    next(profile_file.parent.glob("state/*/listen.json")).write_text("{")

    result = hear()
    assert (result.code, result.out) == (1, "")
    assert "is damaged" in result.err


@pytest.mark.parametrize(
    "options",
    [["--cursor", "../up"], ["--exec", " "], ["--exec-timeout", "nan"], ["--slack"]],
    ids=" ".join,
)
def test_bad_options_are_refused_before_any_event_is_used_up(hear, feed, options):
    feed.add("a")

    assert hear(*options)[:2] == (2, "")
    assert titles(hear().out) == ["a"]
