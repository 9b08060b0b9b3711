"""Once turning the switch on has returned, no agent's write commits."""

from concurrent.futures import ThreadPoolExecutor

from contracts import kill_switch
from tests.support.instance import eventually
from tests.support.peer import code, http, ok

FROZEN = (503, "SYSTEM_FROZEN")


def test_nothing_commits_after_a_freeze_under_load(instance, shell, frozen, new_agent):
    def keep_writing(agent, peer):
        contract = agent.agree(peer, max_turns=10_000)
        for turn in range(10_000):
            answer = agent.send(contract) if turn % 3 else agent.try_propose(peer)
            started.add(agent.name)
            if not answer.is_success:
                return code(answer)
        return None

    started = set()
    with ThreadPoolExecutor(16) as threads:
        writers = [threads.submit(keep_writing, new_agent(), new_agent()) for _ in range(16)]
        eventually(lambda: len(started) == 16)
        with instance.connect("superuser") as watcher:
            kill_switch.turn_on(shell, "under load")
            last = watcher.execute(
                "SELECT array_agg(id ORDER BY id) AS ids FROM audit_entry"
            ).fetchone()

    assert {writer.result() for writer in writers} == {FROZEN}
    later = instance.column(
        "SELECT DISTINCT action FROM audit_entry WHERE id <> ALL (%s::bigint[])", last["ids"]
    )
    assert set(later) <= {"request.refused", "audit.verified"}  # the worker verifies on its own


def test_it_ends_every_contract_and_tells_everyone(instance, frozen, alpha, beta, outsider):
    active, proposal, overdue = alpha.agree(beta), alpha.propose(beta), alpha.propose(beta)
    instance.make_overdue(overdue)

    said = instance.output_of("freeze", "--reason", "a drill")

    assert "kill switch is on" in said
    assert [
        (c["status"], c["close_reason"]) for c in map(beta.contract, (active, proposal, overdue))
    ] == [
        ("closed", "System kill switch activated"),
        ("cancelled", "System kill switch activated"),
        ("expired", "Expired before activation"),
    ]
    assert {"system.frozen", "contract.closed", "contract.cancelled"} <= set(
        instance.event_names(alpha)
    )
    assert instance.event_names(outsider) == ["system.frozen"]
    status = ok(http.get(f"{instance.url}/api/v1/status"))
    assert (status["status"], status["kill_switch"]["active"]) == ("frozen", True)
    assert "already on" in instance.output_of("freeze", "--reason", "again")
