"""`a2a listen` and `Client.events`, against a feed that the test controls."""

import json
import shlex
from itertools import islice

import httpx
import psutil
import pytest

from a2a_comms import Client, CursorExpired, Unauthorized
from tests.support.client.commands import A2A, in_terminal
from tests.support.client.stand_ins import CONTRACT
from tests.support.instance import eventually, has_ended

DOWN = (503, {"error": "A store is down.", "code": "UNAVAILABLE"}, {})


@pytest.fixture
def hear(a2a, feed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *options: a2a("listen", "--once", "--json", *options)


def titles(text):
    return [json.loads(line)["data"]["title"] for line in text.splitlines()]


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


def test_a_second_listener_needs_a_cursor_of_its_own_and_stopping_is_clean(hear, feed, background):
    first = background(*A2A, "listen")
    first.says("Listening as alpha")

    assert "Another process is following" in hear().err
    assert hear("--cursor", "other").code == 0
    first.process.terminate()
    assert first.wait() == 0


def test_an_event_in_hand_when_the_listener_is_killed_comes_again(hear, feed, background):
    feed.add("a", "fatal", "c")
    doomed = background(*A2A, "listen", "--json", "--exec", "grep -qv fatal || kill -9 $PPID")

    assert doomed.wait() == -9
    assert titles(doomed.out) == ["a"]
    assert titles(hear().out) == ["fatal", "c"]


def test_the_command_gets_a_peers_text_on_stdin_only_and_no_secret_of_the_relay(
    hear, feed, tmp_path, chat_service
):
    feed.add("$(touch marker); `touch marker`")

    assert hear("--exec", "cat > stdin; env > environment").code == 0
    assert json.loads((tmp_path / "stdin").read_text()) == feed.events[0]
    assert not any(word in (tmp_path / "environment").read_text() for word in ("marker", "t0ken"))
    assert not (tmp_path / "marker").exists()


def test_a_poison_event_is_set_aside_after_three_tries_and_the_rest_go_on(
    hear, feed, tmp_path, profile_file
):
    feed.add("poison", "b")

    assert "set aside" in hear("--exec", "tee -a tried | grep -qv poison").err
    assert titles((tmp_path / "tried").read_text()) == ["poison"] * 3 + ["b"]
    aside = next(profile_file.parent.glob("state/*/listen.set-aside.jsonl"))
    assert json.loads(aside.read_text())["event"] == feed.events[0]
    assert aside.stat().st_mode & 0o077 == 0
    assert hear().out == ""


def test_a_command_that_overruns_is_killed_with_its_children(hear, feed, tmp_path):
    feed.add("a")
    result = hear("--exec", "sleep 600 & echo $! > pid; wait", "--exec-timeout", 1, "--tries", 1)
    pid = int((tmp_path / "pid").read_text())

    assert "took more than 1 s" in result.err
    assert eventually(lambda: not psutil.pid_exists(pid) or has_ended(psutil.Process(pid)))


def test_a_misspelt_command_stops_the_listener_and_uses_up_no_event(hear, feed, tmp_path):
    feed.add("a")

    assert hear("--exec", shlex.quote(str(tmp_path / "missing"))).code == 1
    assert titles(hear().out) == ["a"]


def test_an_event_is_one_harmless_line_in_a_pipe_and_in_a_terminal(a2a, feed):
    feed.add("two\nlines\x1b[2J")
    summary = r"beta invites you: two\nlines\x1b[2J"

    assert a2a("listen", "--once").rows == [
        ["1", "2027-01-15T08:00:01+00:00", "invitation", CONTRACT, summary]
    ]
    screen = in_terminal("listen", "--once", "--after", "0", TZ="UTC")
    assert screen == f"Jan 15 08:00:01  invitation          3f2a0000  {summary}\n"


@pytest.mark.parametrize(
    "options",
    [["--cursor", "../up"], ["--exec", " "], ["--exec-timeout", "nan"], ["--slack"]],
    ids=" ".join,
)
def test_bad_options_are_refused_before_any_event_is_used_up(hear, feed, options):
    feed.add("a")

    assert hear(*options)[:2] == (2, "")
    assert titles(hear().out) == ["a"]
