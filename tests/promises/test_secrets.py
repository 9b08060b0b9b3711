"""A stolen database yields no secret, and no secret reaches a log."""

import base64

import pytest

from core import encryption
from core.refusals import SetupError
from tests.support.browser import PASSWORD
from tests.support.peer import code, ok


def test_no_table_and_no_log_holds_a_secret(instance, alpha, admin, browser):
    rotated = ok(alpha.rotate(key="so that the answer is stored"))
    alpha.get("/me", headers={"X-API-Key": alpha.secret})  # in the wrong header, by mistake
    browser.sign_in(PASSWORD, "in the wrong box, by mistake")
    browser.sign_in(admin.name)
    secrets = [
        alpha.secret,
        rotated["signing_secret"],
        PASSWORD,
        browser.cookies["a2a_sign_in"],
        instance.banner.partition("token=")[2].split()[0],
        *instance.data.secrets().values(),
    ]
    browser.get(f"/setup?token={secrets[4]}")

    stolen = instance.logs() + str(instance.redis.keys())
    for table in instance.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        stolen += "".join(instance.column(f"SELECT row::text FROM {table} row"))
    for sealed in instance.column(
        "SELECT encrypted_secret FROM access_key UNION SELECT answer FROM access_receipt WHERE answer LIKE 'v1:%'"
    ):
        stolen += base64.b64decode(sealed.partition(":")[2]).decode("latin-1")

    assert rotated["key_id"] in stolen
    assert [each for each in secrets if each in stolen or each.encode().hex() in stolen] == []


def test_a_known_secret_copied_into_another_row_signs_nothing(instance, alpha, beta):
    instance.sql(
        "UPDATE access_key SET encrypted_secret = (SELECT encrypted_secret FROM access_key WHERE id = %s) WHERE id = %s",
        alpha.key_id,
        beta.key_id,
    )

    assert code(beta.get("/me", secret=alpha.secret)) == (503, "UNAVAILABLE")


def test_a_new_encryption_key_can_be_put_in_front_of_the_old(monkeypatch):
    def use(*keys):
        monkeypatch.setattr("django.conf.settings.A2A_ENCRYPTION_KEYS", keys)

    use("old")
    earlier = encryption.encrypt(b"secret", context="row")
    use("new", "old")
    later = encryption.encrypt(b"secret", context="row")

    assert encryption.decrypt(earlier, context="row") == b"secret"
    use("new")
    assert encryption.decrypt(later, context="row") == b"secret"
    with pytest.raises(SetupError, match="another key"):
        encryption.decrypt(earlier, context="row")


def test_the_secrets_and_the_sockets_are_closed_to_other_users(instance):
    for path in (
        instance.folder / "secrets.json",
        instance.data.sockets,
        instance.data.postgresql,
        instance.data.logs,
    ):
        assert path.stat().st_mode & 0o077 == 0
    assert instance.column("SHOW listen_addresses") == [""]
    assert instance.redis.config_get("port") == {"port": "0"}
