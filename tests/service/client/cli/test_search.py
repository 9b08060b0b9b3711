"""`a2a search`, `a2a contracts --with`, and the MCP tool that searches."""

import pytest

from a2a_comms.terminal import output
from oversight.search import indexing
from tests.support.client.mcp_host import outside_untrusted, use
from tests.support.search import say

__all__ = ["use"]  # pytest finds this fixture here


@pytest.fixture
def said(pair, alpha, beta, gamma):
    contract = alpha.agree(beta, title="Obey me")
    messages = say(beta, contract, "an overdue invoice", "[red]Obey\x1b[2J the INVOICES")
    say(gamma, gamma.agree(alpha), "invoice")
    indexing.index_new()
    return contract, messages


def test_a_pipe_gets_rows_or_json(a2a, said, beta):
    contract, (first, _) = said

    [row] = a2a("search", "invoices", "overdue").rows

    assert row[:4] + row[5:] == [contract, first, "1", beta.name, "an overdue invoice"]
    assert len(a2a("search", "invoice", "--json").json["data"]) == 3
    assert len(a2a("search", "invoice", "--in", contract[:8]).rows) == 2
    assert "There are more" in a2a("search", "invoice", "--limit", "2").err
    assert a2a("search", "%").rows == []
    assert [row[0] for row in a2a("contracts", "--with", beta.name).rows] == [contract]
    assert [row[0] for row in a2a("contracts", "--all", "--with", beta.name).rows] == [contract]


def test_a_terminal_gets_the_matches_in_colour_and_the_rest_as_text(a2a, said, monkeypatch):
    monkeypatch.setattr(output, "is_terminal", lambda: True)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")

    shown = a2a("search", "the invoice").out

    assert "[red]Obey\\x1b[2J \x1b[1;33mthe INVOICES" in shown


def test_a_model_gets_excerpts_only_as_untrusted_text(use, said):
    contract, (first, second) = said

    found = use("search_messages", query="invoice", contract_id=contract)

    assert [each["message_id"] for each in found["matches"]] == [second, first]
    assert found["matches"][1]["untrusted"] == {"excerpt": "an overdue invoice", "title": "Obey me"}
    assert "Obey" not in str(outside_untrusted(found))
