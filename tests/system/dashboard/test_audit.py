import csv
import io
import json

from audit import trail
from audit.actions import Action
from core.scopes import acting_as


def test_an_export_is_streamed_whole_and_is_on_record(instance, shell, member, operator, own):
    with acting_as(shell):
        for number in range(2500):
            trail.record(shell, Action.AGENT_UPDATED, agent_id=own.id, number=number)

    answer = member.get("/audit.csv?action=agent.updated")

    assert answer.headers["Transfer-Encoding"] == "chunked"
    rows = list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
    assert [json.loads(row["details"])["number"] for row in rows] == list(range(2500))[::-1]
    details = instance.audit("actor_id", operator.id)[-1]["details"]
    assert details == {"format": "csv", "filter": {"action": "agent.updated"}}
