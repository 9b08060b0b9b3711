import json

from tests.support.guard.harness import OBEDIENT, Conversation
from tests.support.guard.memory import INTEREST, POLICY


def test_a_handler_remembers_through_the_broker_alone(guard, connect, alpha, beta):
    guard.write('[profiles.peer]\nmemory = "shared"\noutput = "json"', OBEDIENT).serve(
        connect(beta)
    )
    talk, database = Conversation(alpha, beta), str(guard.broker.database.path)

    assert talk.ask(
        f"print(json.dumps({{'reply': {{'content': 'Noted'}}, 'memory': [{INTEREST}]}}))"
    )
    reply = talk.ask(f"""
        result = [http(os.environ["A2A_GUARD_URL"], "GET", "/v1/memory"), list(given)]
        result += [api("memory", entries=[{INTEREST}], profile="operator", store="private")["code"]]
        result += [api("decide", kind="write", paths=[{database!r}])["rule"], os.path.exists({database!r})]
        result += [[api("memory", entries=[{INTEREST}]) for _ in range(10)][-2:]]
        print(json.dumps({{"reply": {{"content": json.dumps(result)}}}}))
    """)

    fetched, told, posing, by_tool, is_visible, (tenth, eleventh) = json.loads(reply)
    (entry,) = fetched["entries"]
    assert fetched["warning"]
    assert "memory" not in told
    assert entry.items() >= (INTEREST | {"weight": 1}).items()
    origin = entry["provenance"]
    assert (origin["source"], origin["trust"], origin["peers"]) == (
        "peer",
        "untrusted",
        [alpha.name],
    )
    assert list(guard.broker.log.entries(origin["correlation_id"], "message.in"))
    assert (posing, by_tool, is_visible) == ("memory.access", "path.protected", False)
    assert (tenth["status"], eleventh["status"]) == (200, 429)
    assert int(eleventh["headers"]["retry-after"]) > 3000


def test_the_command_works_inside_a_sandbox(guard):
    script = f"a2a guard memory propose '{json.dumps(INTEREST)}' >&2 && a2a guard memory get"

    ending = guard.write(POLICY).run("sh", "-c", script)

    assert json.loads(ending.stdout)["entries"][0]["provenance"]["trust"] == "untrusted"
