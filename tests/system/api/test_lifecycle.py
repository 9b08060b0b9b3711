from tests.support.peer import ok
from tests.support.races import sent_at_once


class TestCapacity:
    FULL = (409, "MAX_CONTRACTS_REACHED")

    def test_a_withdrawal_and_the_last_acceptance_do_not_both_succeed(self, alpha, beta, gamma):
        for _ in range(10):
            contract = alpha.propose(beta, gamma)
            ok(beta.act("accept", contract))
            path = f"/contracts/{contract}"

            answers = sent_at_once(
                [beta.build("POST", f"{path}/reject"), gamma.build("POST", f"{path}/accept")]
            )

            outcome = [each.status_code for each in answers], alpha.contract(contract)["status"]
            assert outcome in [([200, 409], "cancelled"), ([409, 200], "active")]
