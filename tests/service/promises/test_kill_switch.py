"""Once turning the switch on has returned, no agent's write commits."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from a2a import tasks
from contracts import agent_status, kill_switch, revocation
from core.actors import Actor, Kind
from core.refusals import Refusal
from tests.support.instance import eventually
from tests.support.peer import code, ok
from tests.support.races import holding

FROZEN = (503, "SYSTEM_FROZEN")


@pytest.mark.parametrize("action", ["messages", "close"])
def test_the_switch_waits_for_a_write_that_is_past_the_gate(
    instance, shell, frozen, alpha, beta, action
):
    contract = alpha.agree(beta)

    with ThreadPoolExecutor() as threads:
        with holding(instance, "SELECT FROM contracts_contract WHERE id = %s FOR UPDATE", contract):
            writing = threads.submit(alpha.act, action, contract, {"content": [1]})
            eventually(instance.waiting_for_locks)
            freezing = threads.submit(kill_switch.turn_on, shell, "now")
            eventually(lambda: freezing.done() or instance.waiting_for_locks() >= 2)

            assert not freezing.done()
        assert writing.result().is_success
        assert freezing.result()


@pytest.mark.parametrize("action", ["messages", "close"])
@pytest.mark.parametrize(
    ("stop", "refusal"),
    [
        ("freeze", FROZEN),
        ("suspend", (403, "AGENT_SUSPENDED")),
        ("revoke", (401, "KEY_DEACTIVATED")),
    ],
)
def test_a_write_that_waited_at_the_gate_sees_what_happened_meanwhile(
    instance, shell, frozen, alpha, beta, action, stop, refusal
):
    contract = alpha.agree(beta)
    stopping = {
        "freeze": lambda: kill_switch.turn_on(shell, "now"),
        "suspend": lambda: agent_status.suspend(shell, alpha.name),
        "revoke": lambda: revocation.revoke_key(shell, alpha.name, alpha.key_id),
    }[stop]

    with ThreadPoolExecutor() as threads:
        # The stop takes its lock and is then held up as it records itself.
        with holding(instance, "LOCK audit_entry IN EXCLUSIVE MODE"):
            stopped = threads.submit(stopping)
            eventually(instance.waiting_for_locks)
            writing = threads.submit(alpha.act, action, contract, {"content": [1]})
            eventually(lambda: instance.waiting_for_locks() >= 2)

        assert stopped.result()
        assert code(writing.result()) == refusal


def test_only_reads_and_revoking_a_key_go_on_and_refusals_are_audited(
    instance, frozen, alpha, beta
):
    contract = alpha.agree(beta)
    ok(alpha.send(contract, key="k"))
    frozen()

    for answer in (
        alpha.send(contract, key="k"),
        alpha.try_propose(beta),
        alpha.rotate(),
        alpha.patch("/agents/me", {}),
    ):
        assert code(answer) == FROZEN
    assert len(alpha.messages(contract)) == 1
    assert ok(alpha.revoke(alpha.key_id))["status"] == "revoked"
    assert [e["details"].get("code") for e in instance.audit("agent_id", alpha.id)].count(
        "SYSTEM_FROZEN"
    ) == 4


@pytest.mark.parametrize("finisher", ["the sweep", "turning it off"])
def test_closing_that_a_crash_cut_short_is_finished(
    instance, shell, admin, frozen, alpha, beta, finisher
):
    contract = alpha.agree(beta)
    kill_switch.turn_on(shell, "and then the power fails")
    assert alpha.contract(contract)["status"] == "active"

    if finisher == "the sweep":
        tasks.sweep()
    else:
        kill_switch.turn_off(Actor(Kind.OPERATOR, admin.name, admin.id, is_admin=True))

    assert alpha.contract(contract)["close_reason"] == "System kill switch activated"


def test_the_shell_cannot_turn_it_off_and_a_sweep_closes_nothing_while_it_is_off(
    shell, frozen, alpha, beta
):
    contract = alpha.agree(beta)
    tasks.sweep()
    assert alpha.contract(contract)["status"] == "active"

    frozen()
    with pytest.raises(Refusal, match="dashboard"):
        kill_switch.turn_off(shell)
