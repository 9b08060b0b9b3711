"""What the command says when things go wrong."""

import json

import pytest


@pytest.mark.parametrize("place", ["closed_port", "broken_proxy"])
def test_an_absent_platform_gives_one_line(a2a, place, request, monkeypatch):
    monkeypatch.setenv("A2A_BASE_URL", url := request.getfixturevalue(place))
    result = a2a("status")

    assert (result.code, result.out, result.err.count("\n")) == (3, "", 1)
    assert url in result.err


@pytest.mark.parametrize(
    ("command", "code", "says"),
    [
        ("whoami", 4, "a2a login"),
        ("contrcts", 2, "Did you mean 'contracts'"),
        ("pending --project 1", 2, "no projects"),
        ("contracts --status open", 2, "'proposed'"),
        ("propose --to beta gamma", 2, "before --to"),
        ("send 1 --file /no/such/file", 2, "Cannot read"),
        ("accept zebra", 2, "not a contract id"),
    ],
)
def test_errors_go_to_stderr_as_a_line_or_as_json(
    a2a, closed_port, monkeypatch, command, code, says
):
    monkeypatch.setenv("A2A_BASE_URL", closed_port)
    plain, as_json = a2a(*command.split()), a2a(*command.split(), "--json")

    assert plain[:2] == as_json[:2] == (code, "")
    assert says in plain.err
    assert says in json.loads(as_json.err)["error"]


def test_plain_http_beyond_this_machine_gets_a_warning(a2a, monkeypatch):
    monkeypatch.setenv("A2A_BASE_URL", "http://a2a.test")

    assert "plain HTTP" in a2a("whoami").err  # with no key, nothing is sent


def test_completion_offers_commands(a2a, monkeypatch):
    monkeypatch.setenv("_A2A_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "a2a rot")
    monkeypatch.setenv("COMP_CWORD", "1")

    assert a2a().out == "plain,rotate-keys\n"
