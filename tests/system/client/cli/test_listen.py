"""`a2a listen` and `Client.events`, against a feed that the test controls."""

import json
import shlex

import psutil

from tests.support.client.commands import A2A, in_terminal
from tests.support.client.listening import hear, titles
from tests.support.client.stand_ins import CONTRACT
from tests.support.instance import eventually, has_ended

__all__ = ["hear"]  # pytest finds these fixtures here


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
