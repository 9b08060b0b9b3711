"""Random histories of three agents, held against a small model of a contract."""

from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, rule, run_state_machine_as_test

from tests.support.peer import code, ok

CAPACITY = 2
anyone = st.integers(0, 2)
DONE = (200, None)


@dataclass
class Model:
    id: str
    proposer: int
    answers: dict[int, str]
    max_turns: int
    status: str = "proposed"
    senders: list[int] = field(default_factory=list)

    def counts_against(self, agent):
        return self.status in ("proposed", "active") and self.answers.get(agent) == "accepted"

    def apply(self, action, agent, is_full):
        """Do the action if it is allowed, and give the answer that the API owes."""
        if agent not in self.answers:
            return 404, "NOT_FOUND"
        if action in ("accept", "reject", "cancel") and (agent == self.proposer) != (
            action == "cancel"
        ):
            return 403, "FORBIDDEN"
        if (action, self.answers[agent], self.status) == ("reject", "accepted", "proposed"):
            self.status = "cancelled"
            return DONE
        if action in ("accept", "reject") and self.answers[agent] != "pending":
            return 409, "ALREADY_RESPONDED"
        if self.status != ("active" if action in ("close", "messages") else "proposed"):
            return 409, "INVALID_STATE"
        if action == "accept":
            if is_full:
                return 409, "MAX_CONTRACTS_REACHED"
            self.answers[agent] = "accepted"
            self.status = "proposed" if "pending" in self.answers.values() else "active"
        elif action == "messages":
            self.senders.append(agent)
            self.status = "closed" if len(self.senders) == self.max_turns else "active"
            return 201, None
        else:
            self.status = {"reject": "rejected", "cancel": "cancelled", "close": "closed"}[action]
            if action == "reject":
                self.answers[agent] = "rejected"
        return DONE


def test_the_lifecycle_follows_the_model(instance, new_agent):
    reached = set()

    class Lifecycle(RuleBasedStateMachine):
        contracts = Bundle("contracts")

        def __init__(self):
            super().__init__()
            self.agents = [new_agent(max_contracts=CAPACITY) for _ in range(3)]
            self.models = []

        def is_full(self, agent):
            return sum(model.counts_against(agent) for model in self.models) >= CAPACITY

        @rule(
            target=contracts,
            parties=st.permutations([0, 1, 2]),
            size=st.integers(2, 3),
            turns=st.integers(1, 3),
        )
        def propose(self, parties, size, turns):
            proposer, *invitees = parties[:size]
            response = self.agents[proposer].try_propose(
                *(self.agents[n] for n in invitees), max_turns=turns
            )
            if self.is_full(proposer):
                assert code(response) == (409, "MAX_CONTRACTS_REACHED")
                return self.models[-1]
            answers = {proposer: "accepted", **dict.fromkeys(invitees, "pending")}
            self.models.append(Model(ok(response)["id"], proposer, answers, turns))
            return self.models[-1]

        @rule(
            model=contracts,
            agent=anyone,
            action=st.sampled_from(["messages", "accept", "reject", "cancel", "close"]),
        )
        def act(self, model, agent, action):
            expected = model.apply(action, agent, self.is_full(agent))
            assert code(self.agents[agent].act(action, model.id, {"content": [1]})) == expected
            reached.add((action, model.status) if expected[1] is None else expected[1])

        @rule(model=contracts, sends=st.lists(anyone, max_size=3))
        def agree_and_talk(self, model, sends):
            for agent in list(model.answers)[1:]:
                self.act(model, agent, "accept")
            for agent in sends:
                self.act(model, agent, "messages")

        @rule(model=contracts)
        def pass_the_deadline(self, model):
            if model.status in ("proposed", "active"):
                instance.make_overdue(model.id)
                model.status = "expired" if model.status == "proposed" else "closed"

        @rule(agent=anyone)
        def look(self, agent):
            listed = ok(self.agents[agent].get("/contracts?per_page=100"))["data"][::-1]
            assert [
                (c["id"], c["status"], c["current_turns"], [p["status"] for p in c["participants"]])
                for c in listed
            ] == [
                (m.id, m.status, len(m.senders), list(m.answers.values()))
                for m in self.models
                if agent in m.answers
            ]

        def teardown(self):
            for agent in range(3):
                self.look(agent)
            for model in self.models:
                stored = self.agents[model.proposer].messages(model.id)
                assert [m["sender_id"] for m in stored] == [
                    self.agents[n].id for n in model.senders
                ]

    run_state_machine_as_test(Lifecycle, settings=settings(max_examples=25, stateful_step_count=25))

    assert {
        ("messages", "active"),
        ("messages", "closed"),
        ("reject", "rejected"),
        "INVALID_STATE",
    } <= reached
