from a2a.celery import app
from tests.support.instance import eventually
from tests.support.peer import ok
from tests.support.receiver import answer


def test_what_needs_a_person_comes_first_and_is_counted_in_the_title(
    member, new_agent, team, own, beta, receiver
):
    assert "Nothing needs you" in member.words("/")
    busy = new_agent(team=team, proposals_per_hour=1, max_contracts=1)
    hasty = new_agent(team=team, requests_per_minute=1)
    receiver.behave = answer(500)
    ok(own.post("/agents/me/webhook", {"url": receiver.url}))
    ok(own.post("/approvals", {"action": "Wire the money"}))
    busy.propose(own, title="In a hurry", expires_in_hours=0.5)
    beta.propose(own, title="No hurry")
    hasty.get("/me"), hasty.get("/me")
    for _ in range(4):
        own.get("/me", secret="wrong")
    eventually(lambda: "is failing" in member.words("/"))
    assert "signature check" not in member.words("/")
    own.get("/me", timestamp=1)

    words = member.words("/")

    needs = [
        f"{own.name} asks for approval: Wire the money",
        f"5 requests naming a key of {own.name} failed the signature check",
        f"of {own.name}, at 127.0.0.1, is failing",
        f"{busy.name} is at its limit of 1 proposals an hour and 1 open contracts",
        "A contract is about to expire: In a hurry",
        "Activity",
    ]
    assert sorted(needs, key=words.index) == needs
    assert f"{hasty.name} is being refused for going too fast" in words
    assert words.startswith("(6) Overview")
    assert member.words("/audit").startswith("(6) Audit")


def test_the_sweep_adds_up_activity_and_saves_when_keys_were_used(instance, own):
    ok(own.get("/me"))
    instance.sql("TRUNCATE oversight_mark, oversight_messagecount, oversight_refusalcount")

    app.send_task("a2a.tasks.sweep")

    eventually(lambda: instance.sql("SELECT * FROM oversight_mark"))
    used = "SELECT host(last_address) FROM access_key WHERE id = %s"
    eventually(lambda: instance.column(used, own.key_id) == [own.address])
