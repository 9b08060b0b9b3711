import re

from tests.support.api.unsigned import unsigned
from tests.support.instance import eventually

__all__ = ["unsigned"]  # pytest finds these fixtures here


def test_a_request_id_is_ours_and_is_in_the_log(instance, unsigned):
    request_id = unsigned("/api/v1/health", **{"X-Request-Id": "theirs"}).headers["X-Request-Id"]

    assert request_id != "theirs"
    assert eventually(
        lambda: re.search(rf"{request_id} \S+ GET /api/v1/health 200", instance.logs())
    )
