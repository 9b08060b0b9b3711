"""The manual's examples work, and its tables list what the product has."""

from tests.support.manual import server_reference
from tests.support.manual.pages import blocks, page
from tests.support.peer import http, ok


def test_the_generated_references_are_current(instance):
    document = ok(http.get(f"{instance.url}/api/v1/openapi.json"))
    advice = "Run: .venv/bin/python -m tests.support.manual.server_reference"

    assert page("docs/reference/api.md").endswith(server_reference.endpoints(document)), advice
    assert page("docs/reference/server-cli.md").endswith(server_reference.commands()), advice


def test_the_statement_for_an_older_database_renews_the_epoch(instance, alpha):
    before = ok(alpha.get("/events"))["epoch"]

    with instance.connect("owner") as database:
        database.execute(blocks("docs/guides/operating.md", "sql")[-1])

    assert ok(alpha.get("/events"))["epoch"] != before
