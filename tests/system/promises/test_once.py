"""A request is accepted once, an acknowledged write is whole, and a retried one never doubles."""

from collections import Counter

from tests.support.peer import code
from tests.support.promises.repeats import REPLAY, actions, write
from tests.support.races import sent_at_once

__all__ = ["write"]  # pytest finds these fixtures here


def test_of_concurrent_copies_of_a_read_one_is_served(alpha):
    answers = sent_at_once([alpha.build("GET", "/me", nonce="n") for _ in range(16)])

    assert Counter(map(code, answers)) == {(200, None): 1, REPLAY: 15}


def test_32_concurrent_repeats_store_one_and_all_get_its_answer(instance, alpha, write):
    before = len(actions(instance, alpha))

    answers = sent_at_once([write(key="k") for _ in range(32)])

    assert len({(answer.status_code, answer.content) for answer in answers}) == 1
    assert answers[0].is_success
    assert Counter(a.headers.get("X-Idempotency-Replay") for a in answers) == {None: 1, "true": 31}
    assert not any(
        "X-Turns-Warning" in a.headers for a in answers if "X-Idempotency-Replay" in a.headers
    )
    assert len(actions(instance, alpha)) == before + 1
