from tests.support.browser import PASSWORD
from tests.support.dashboard.totp import enrol


def test_a_wrong_code_or_password_changes_nothing_and_the_secret_is_not_shown_again(
    instance, member, operator, signed_in
):
    assert member.submit("/account/totp", password="a guess").status_code == 403
    member.submit("/account/totp", password=PASSWORD)
    assert member.submit("/account/totp/confirm", code="12345é").status_code == 400
    assert "Set up" in member.words("/account")
    assert signed_in(operator).get("/account/totp/confirm").status_code == 302

    secret, recovery = enrol(member)

    assert member.get("/account/totp/confirm").status_code == 302
    stored = str(instance.sql("SELECT * FROM access_operator WHERE id = %s", operator.id))
    assert secret not in stored
    assert recovery[0].replace("-", "") not in stored
    assert member.submit("/account/totp/remove", password="a guess").status_code == 403
    renewed = member.submit("/account/totp/recovery", password=PASSWORD)
    assert (renewed.status_code, recovery[0] in renewed.text) == (200, False)
    member.submit("/account/totp/remove", password=PASSWORD)
    assert "Set up" in member.words("/account")
