import re

from oversight import activity
from tests.support.peer import ok


def test_charts_count_each_message_once_before_and_after_the_sweep(
    instance, member, own, alpha, beta
):
    contract = own.agree(alpha, beta)
    ok(alpha.send(alpha.agree(beta)))  # none of the member's business
    alpha.send(contract, {})

    def figures(span):
        words = member.words(f"/?span={span}")
        return [int(n) for n in re.findall(r"(?:Messages|Refusals) (\d+)", words)], words

    for sent in (1, 2):
        ok(own.send(contract)), ok(own.send(contract)), ok(beta.send(contract))
        own.send(contract, {})
        for _ in range(2):
            for span in activity.SPANS:
                numbers, words = figures(span)
                assert numbers == [3 * sent, sent]
                assert f"{own.name}and{beta.name} {2 * sent} sent, {sent} back" in words
                assert f"EMPTY_MESSAGE{sent}" in words
            instance.sql("SELECT a2a.roll_up(now())")
