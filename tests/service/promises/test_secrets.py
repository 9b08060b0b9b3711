"""A stolen database yields no secret, and no secret reaches a log."""

from tests.support.peer import code


def test_a_known_secret_copied_into_another_row_signs_nothing(instance, alpha, beta):
    instance.sql(
        "UPDATE access_key SET encrypted_secret = (SELECT encrypted_secret FROM access_key WHERE id = %s) WHERE id = %s",
        alpha.key_id,
        beta.key_id,
    )

    assert code(beta.get("/me", secret=alpha.secret)) == (503, "UNAVAILABLE")
