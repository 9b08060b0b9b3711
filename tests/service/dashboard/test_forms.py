"""What the forms accept, and what a person is told of the rest."""

import html
import re

import pytest


def alert_in(page):
    return html.unescape(
        re.sub("<[^>]*>", "", re.search('"note bad" role="alert"[^>]*>(.*)', page.text)[1])
    )


def test_a_number_may_have_separators_and_a_faulty_one_is_shown_again(boss, own):
    path = f"/agents/{own.name}/limits"

    assert boss.submit(path, messages_per_hour=" 1,000 ").status_code == 302
    again = boss.submit(path, messages_per_hour=" lots", shown_messages_per_hour="1000")

    assert again.status_code == 400
    assert alert_in(again).startswith("The limit of messages must be")
    assert 'name="messages_per_hour" value=" lots"' in again.text
    assert 'name="shown_messages_per_hour" value="1000"' in again.text
    assert 'name="messages_per_hour" value="1000"' in boss.get(path).text


def test_a_new_password_is_not_trimmed_and_is_never_shown_again(boss):
    again = boss.submit(
        "/account/password", new_password="hunter22 ", new_password_again="hunter22"
    )

    assert (again.status_code, alert_in(again)) == (400, "The two passwords differ.")
    assert "hunter22" not in again.text


@pytest.mark.parametrize(
    ("path", "start"),
    [
        ("/contracts?status=Nope", "The status must be one of open, proposed"),
        ("/audit?contract=----", "The contract must be a contract's id"),
        ("/audit?actor=" + "x" * 201, "The actor is longer than the limit of 200 characters."),
        ("/audit?since=x&before=x", "The address is damaged."),
    ],
)
def test_a_faulty_parameter_is_named(boss, path, start):
    page = boss.get(path)

    assert page.status_code == 400
    assert alert_in(page).startswith(start)
