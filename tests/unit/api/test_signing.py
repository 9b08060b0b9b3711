from a2a.http.errors import STATUS
from core.refusals import Code
from tests.support.peer import sign


def test_the_tests_own_signer_matches_the_published_vector():
    signature = sign(
        "example-secret", "GET", "/api/v1/contracts?status=active", 1800000000, "nonce-1", b""
    )

    assert signature == "a6b85fe48aaaf49069fd49ad434fb379832d1f7eaa28dcb9bfe99af0700a5564"


def test_every_code_has_a_status():
    assert set(STATUS) == set(Code)
