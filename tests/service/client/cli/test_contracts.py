"""Contracts, messages and agents through the command."""

import json
from collections import Counter

import pytest

pytestmark = pytest.mark.usefixtures("pair")


def test_two_agents_complete_a_contract_by_id_prefixes(a2a, beta):
    ((id, status, *_),) = a2a("propose", "Review", "--to", f" {beta.name.upper()} ").rows
    assert status == "proposed"
    assert a2a("--profile", "beta", "accept", id[:6].upper()).rows[0][1] == "active"

    question = a2a("send", id[:6], "--content", "Ready?", "--type", " Request").rows[0][0]
    a2a("send", id, "-", "--reply-to", question[:6], "--profile", "beta", stdin=b"Yes\r\n")

    (answer,) = a2a("messages", id, "--after-turn", 1, "--json").json["data"]
    assert (answer["content"], answer["reply_to"]) == ({"text": "Yes\r\n"}, question)
    assert a2a("message", id, question[:6]).rows[0][-1] == '{"text":"Ready?"}'
    assert a2a("--json", "close", id, "--reason", "Done").json["close_reason"] == "Done"
    assert [row[0] for row in a2a("contracts", "--status", "CLOSED", "--all").rows] == [id]


@pytest.mark.parametrize(
    "form", ["T --to {} {}", "T --to {},{}", "--to={} --to {} --max-turns 0 T"]
)
def test_several_invitees_can_be_given_in_any_form(a2a, beta, outsider, form):
    contract = a2a("propose", *form.format(beta.name, outsider.name).split(), "--json").json

    assert (contract["title"], len(contract["participants"])) == ("T", 3)


def test_pending_leaves_out_what_the_caller_has_accepted(a2a, beta, outsider):
    accepted, waiting = (
        a2a("propose", t, "--to", beta.name, outsider.name).rows[0][0] for t in "AB"
    )
    a2a("accept", accepted, "--profile", "beta")

    assert [row[0] for row in a2a("inbox", "--profile", "beta").rows] == [waiting]
    assert a2a("reject", waiting, "--reason", "Busy", "--profile", "beta").rows[0][1] == "rejected"
    assert a2a("cancel", accepted).rows[0][1] == "cancelled"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-be"])
def test_content_survives_exactly_from_file_to_json_output(a2a, active, tmp_path, encoding):
    content = f'{{"z":1.10,"a":[1e-05,-0,{"7" * 5000}],"nul":"\\u0000é"}}'
    (tmp_path / "content").write_bytes(f"{content}\r\n".encode(encoding))

    assert content in a2a("send", active, "--file", tmp_path / "content", "--json").out
    assert content in a2a("messages", active, "--json").out


def test_broken_json_is_sent_only_when_called_text(a2a, active):
    refused = a2a("send", active, '{"a": 1,}')
    assert (refused.code, refused.out) == (2, "")
    assert "line 1, column" in refused.err

    sent = a2a("send", active, '{"a": 1,}', "--text", "--json").json
    assert (sent["content"], sent["turn_number"]) == ({"text": '{"a": 1,}'}, 1)


def test_a_bare_json_value_is_sent_only_when_called_text(a2a, active):
    assert "--text" in a2a("send", active, "--content", "42").err
    assert a2a("send", active, "42", "--text", "--json").json["turn_number"] == 1
    assert a2a("send", active, "42 apples", "--json").json["content"] == {"text": "42 apples"}


def test_a_schema_comes_inline_from_a_file_or_from_stdin(a2a, beta, tmp_path):
    text, path = '{"type": "object"}', tmp_path / "schema.json"
    path.write_text(text, encoding="utf-16")

    for form in (text, path, f"@{path}", "-"):
        made = a2a("propose", "T", "--to", beta.name, "--schema", form, stdin=text.encode())
        assert json.loads(made.rows[0][-1]) == {"type": "object"}


def test_a_repeat_with_the_same_idempotency_key_sends_nothing(a2a, active):
    first, second = (a2a("send", active, "Hi", "--idempotency-key", "once").rows for _ in range(2))

    assert first == second == a2a("messages", active).rows


def test_an_ambiguous_prefix_lists_the_candidates(a2a, connect, alpha, active):
    client = connect(alpha)
    ids = [client.send(active, "Hi").id for _ in range(17)]
    ((digit, _),) = Counter(id[0] for id in ids).most_common(1)

    result = a2a("message", active, digit)
    assert result.code == 2
    assert sum(id in result.err for id in ids) >= 2


def test_an_agent_chooses_who_may_invite_it(a2a, beta, outsider, alpha):
    def invite():
        return a2a("propose", "T", "--to", alpha.name, "--profile", "beta")

    a2a("update", "--block", beta.name)
    assert len(a2a("update", "--block", outsider.name, "--json").json["block"]) == 2
    assert "NOT_ACCEPTING" in invite().err
    a2a("update", "--unblock", beta.name, "--accept-from", "")
    assert invite().code == 1
    a2a("update", "--accept-anyone", "--capabilities", "a, b")
    assert invite().code == 0
    assert a2a("agent", alpha.name.upper()).rows[0][5] == "a,b"
    assert a2a("agents").rows[0][1] == alpha.name
