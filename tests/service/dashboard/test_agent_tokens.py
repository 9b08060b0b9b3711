import re

from tests.support.peer import http, ok


def test_a_member_makes_a_token_sees_it_once_and_revokes_it(member, own, beta):
    page = f"/agents/{own.name}"

    refused = member.submit(f"{page}/tokens/new", label="Support bot", days="never")
    made = member.submit(f"{page}/tokens/new", label="Support bot", days=" 30 ")

    assert (refused.status_code, "number of days must be" in refused.text) == (400, True)
    token = re.search(r"A2A_TOKEN=([\w-]+)", made.text)[1]
    [listed] = ok(own.get("/agents/me/tokens"))["data"]
    assert token not in member.get(page).text
    assert "Support bot Never used · expires in 30 days" in member.words(page)
    headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": own.address}
    assert http.get(f"{own.url}/a2a/{beta.name}/tasks", headers=headers).status_code == 200
    member.submit(f"{page}/tokens/{listed['id']}/revoke")
    assert http.get(f"{own.url}/a2a/{beta.name}/tasks", headers=headers).status_code == 401


def test_a_member_hides_and_shows_the_card(instance, member, own):
    page = f"/agents/{own.name}"
    card = re.search(r'data-copy="([^"]+agent-card.json)"', member.get(page).text)[1]

    for action, is_served in (("hide", False), ("show", True)):
        assert f"{page}/card/{action}" in member.get(page).text
        member.submit(f"{page}/card/{action}")
        assert http.get(card, headers={"X-Forwarded-For": own.address}).is_success is is_served
