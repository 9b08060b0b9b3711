"""Which plain messages the loop takes for unanswered."""

from types import SimpleNamespace

import pytest

from a2a_comms.agent.intake import history


def unanswered(script, turns_at_start=99):
    """`script` has a peer's messages as q1, ours as a type, and a reply of ours as type:q1."""
    messages = []
    for turn, word in enumerate(script.split(), 1):
        kind, _, reply_to = word.partition(":")
        sender = "peer" if word.startswith("q") else "us"
        fields = {"message_type": kind, "reply_to": reply_to or None, "task_id": None}
        messages.append(SimpleNamespace(id=word, sender_id=sender, turn_number=turn, **fields))
    return " ".join(each.id for each in history.unanswered(messages, "us", turns_at_start))


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("q1 q2 response:q2", "q1"),
        ("q1 status:q1 update", "q1"),
        ("q1 q2 message q3", "q3"),
        ("q0 message q1 q2 q3 message response:q1", "q2 q3"),
    ],
)
def test_a_reply_answers_its_message_and_a_word_by_hand_all_before_it(script, left):
    assert unanswered(script) == left


def test_a_remark_since_the_start_answers_nothing():
    assert unanswered("q1 q2 message", turns_at_start=2) == "q1 q2"
