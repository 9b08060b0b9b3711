import re

from a2a_comms import verify_transcript
from tests.support.dashboard.timelines import cursor_in, turns_in
from tests.support.peer import ok


def test_contracts_are_filtered_searched_and_paged(member, own, beta, gamma):
    active = own.agree(beta, title="Quarterly 100% audit")
    for number in range(26):
        gamma.propose(own, title=f"Filler {number}")

    def found(query):
        return re.findall(r'href="/contracts/([\w-]{36})"', member.get(f"/contracts?{query}").text)

    for query in (
        "q=+QUARTERLY+",
        "q=100%25",
        f"q={active[:8]}",
        f"q={beta.name}",
        "status=Active",
    ):
        assert found(query) == [active]
    assert found(f"agent={beta.name}&status=open") == [active]
    assert found("status=closed") == []
    older = re.search(r'href="\?(before=[^"]+)"', member.get("/contracts").text)[1]
    assert len({*found(""), *found(older)}) == len(found("")) + len(found(older)) == 27


def test_one_timeline_has_messages_changes_and_refusals_in_order(member, own, beta, outsider):
    contract = own.propose(beta, max_turns=2, message_schema={"type": "object"})
    assert f"Waiting for {beta.name} to accept. Expires in 7 days." in member.words(
        f"/contracts/{contract}"
    )
    ok(beta.act("accept", contract))
    ok(own.send(contract, {"text": "First words"}))
    beta.send(contract, ["not an object"])
    outsider.get(f"/contracts/{contract}")
    body = b'{"content": {"price": 1.10, "id": 12345678901234567890}}'
    ok(beta.post(f"/contracts/{contract}/messages", body=body))

    words = member.words(f"/contracts/{contract}")

    story = [
        f"{own.name} proposed",
        f"{beta.name} accepted",
        "First words",
        f"{beta.name} tried to send a message, and was refused: the message broke the schema",
        f"{outsider.name} tried to read",
        '{ "price": 1.10, "id": 12345678901234567890 }',
        "The platform closed the contract: Max turns reached",
    ]
    assert sorted(story, key=words.index) == story
    assert beta.address not in words
    assert beta.address not in member.get(f"/audit.jsonl?contract={contract}").text


def test_a_long_conversation_is_paged_and_followed_with_each_turn_once(member, own, beta):
    contract = own.agree(beta, max_turns=200)
    path = f"/contracts/{contract}"
    cursor, followed = cursor_in(member.get(path)), []
    for _ in range(60):
        ok(own.send(contract))
    assert "<li" not in member.poll(f"{path}/news?{cursor_in(member.get(path))}").text.replace(
        "<li>", ""
    )
    ok(beta.act("close", contract))

    for _ in range(3):
        news = member.poll(f"{path}/news?{cursor}")
        cursor = cursor_in(news)
        followed += [*turns_in(news), *re.findall("closed the contract", news.text)]

    assert followed == [*range(1, 61), "closed the contract"]
    assert turns_in(member.get(f"{path}?until=10")) + turns_in(member.get(path)) == followed[:-1]
    assert "proposed the" in member.words(f"{path}?until=10")
    assert "proposed the" not in member.words(path)


def test_reading_is_on_record_however_it_is_done(
    instance, signed_in, new_operator, team, own, beta
):
    contract = own.agree(beta)
    message = ok(own.send(contract, {"text": "x" * 3000 + "the end"}))["id"]
    readers = [new_operator(team=team) for _ in range(3)]
    page, poller, one = map(signed_in, readers)

    assert "the end" not in page.words(f"/contracts/{contract}")
    poller.poll(f"/contracts/{contract}/news"), poller.poll(f"/contracts/{contract}/news")
    assert "the end" in one.words(f"/contracts/{contract}/messages/{message}")

    entries = instance.audit("contract_id", contract)
    read = [entry["actor_name"] for entry in entries if entry["action"] == "contract.read"]
    assert read == [each.name for each in readers]


def test_an_operator_ends_a_contract_with_a_reason(instance, member, operator, own, beta):
    active, proposed = own.agree(beta), beta.propose(own)
    assert member.submit(f"/contracts/{active}/close", reason=" ").status_code == 400

    for contract in (active, proposed):
        member.submit(f"/contracts/{contract}/close", reason="Out of scope")

    assert [beta.contract(each)["status"] for each in (active, proposed)] == ["closed", "cancelled"]
    told = {"status": "closed", "closed_by": operator.name, "reason": "Out of scope"}
    assert instance.events(beta)[-2]["data"] == told
    assert member.submit(f"/contracts/{active}/close", reason="Again").status_code == 409


def test_a_senders_operator_redacts_and_the_downloaded_transcript_still_verifies(
    tmp_path, member, operator, own, beta
):
    contract = own.agree(beta)
    path = f"/contracts/{contract}"
    mine, theirs = (ok(each.send(contract, {"text": "hunter2"}))["id"] for each in (own, beta))
    page = member.get(path)
    assert re.findall(r"messages/([\w-]+)/redact", page.text) == [mine]

    assert member.submit(f"{path}/messages/{theirs}/redact", reason="x").status_code == 403
    member.submit(f"{path}/messages/{mine}/redact", reason="A password")

    assert member.poll(f"{path}/news?{cursor_in(page)}").headers["HX-Refresh"] == "true"
    assert member.words(path).count("hunter2") == 1
    assert f"Redacted by {operator.name} just now: A password" in member.words(path)
    assert "hunter2" not in member.words(f"{path}/messages/{mine}")
    download = member.get(f"{path}/transcript")
    assert download.headers["Content-Disposition"].startswith("attachment")
    assert download.text.count("hunter2") == 1
    (tmp_path / "transcript.json").write_bytes(download.content)
    keys = member.get("/.well-known/jwks.json").json()
    verified = verify_transcript(tmp_path / "transcript.json", keys=keys, remember=False)
    assert verified.head["redacted_turns"] == [1]
