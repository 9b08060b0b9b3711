"""Revoking a credential ends all that it set up, and nothing else."""

from dataclasses import asdict
from types import SimpleNamespace

import pytest

from access.credentials import join_links, keys, tokens
from contracts import agent_status, revocation
from tests.support.bridge.caller import Caller, state, status_text
from tests.support.instance import eventually
from tests.support.peer import API, http, ok
from tests.support.promises.revocation import issue, rotated, works
from tests.support.races import at_once
from webhooks import subscriptions

__all__ = ["issue"]  # pytest finds these fixtures here


ALL = {"token", "webhook", "push", "held"}
NOTHING = {"keys": [], "tokens": [], "webhooks": [], "push_addresses": 0, "held_requests": 0}


@pytest.fixture
def set_up(instance, beta, receiver):
    """Uses a key to make one of each thing that lasts."""

    def run(agent):
        url = f"{receiver.url}/{agent.key_id}"
        ok(agent.post("/agents/me/webhook", {"url": url, "events": ["*"]}))
        caller = Caller(agent, beta)
        task = caller.ask()
        caller.result("CreateTaskPushNotificationConfig", taskId=task["id"], url=f"{url}/push")

        def left():
            ask = instance.column
            found = {
                "token": caller.call("ListTasks").is_success,
                "webhook": ask("SELECT is_active FROM webhooks_webhook WHERE url = %s", url)[0],
                "push": ask("SELECT 1 FROM webhooks_webhook WHERE task_id = %s", task["id"]),
                "held": ask("SELECT 1 FROM contracts_heldrequest WHERE task_id = %s", task["id"]),
            }
            return {name for name, is_there in found.items() if is_there}

        return SimpleNamespace(url=url, caller=caller, task=task, left=left)

    return run


def test_a_key_ends_with_what_it_set_up_and_another_key_keeps_its_own(alpha, issue, set_up):
    other = issue(alpha)
    stolen, own = set_up(alpha), set_up(other)
    path = f"/agents/me/keys/{alpha.key_id}/revoke"
    expected = {
        "keys": [],
        "tokens": [stolen.caller.token["id"]],
        "webhooks": [stolen.url],
        "push_addresses": 1,
        "held_requests": 1,
    }

    assert ok(other.get(path)) == expected
    assert stolen.left() == ALL
    assert ok(other.post(path))["ended"] == expected

    assert (stolen.left(), own.left()) == (set(), ALL)
    assert ok(other.post(path))["ended"] == NOTHING


def test_a_thiefs_addresses_hear_nothing_after_the_revocation(
    instance, shell, alpha, beta, issue, set_up, receiver
):
    other = issue(alpha)
    stolen, own = set_up(alpha), set_up(other)
    ok(alpha.post("/agents/me/webhook", {"url": f"{stolen.url}/second", "events": ["*"]}))

    revocation.revoke_key(shell, alpha.name, alpha.key_id)
    beta.propose(other, title="A private title")

    eventually(lambda: any(b"A private title" in each.body for each in receiver.received))
    pending = "SELECT 1 FROM webhooks_delivery WHERE agent_id = %s AND status = 'pending'"
    eventually(lambda: not instance.sql(pending, alpha.id))
    assert {each.path.rpartition("/")[2] for each in receiver.received} == {other.key_id}
    assert own.left() == ALL


def test_a_webhook_that_was_switched_off_is_turned_on_again_and_replays(
    alpha, beta, issue, receiver
):
    other = issue(alpha)
    hook = ok(alpha.post("/agents/me/webhook", {"url": receiver.url}))
    ok(other.revoke(alpha.key_id))
    beta.propose(other, title="While it was off")

    ok(other.post("/agents/me/webhook", {"url": receiver.url}))
    ok(other.post(f"/agents/me/webhook/{hook['id']}/replay", {"since": hook["created_at"]}))

    assert receiver.next().json["data"]["title"] == "While it was off"


def test_setting_a_webhook_again_adopts_it_but_changing_its_secret_does_not(alpha, issue, receiver):
    second, third = issue(alpha), issue(alpha)
    adopted, shared = (
        ok(alpha.post("/agents/me/webhook", {"url": f"{receiver.url}/{name}"}))
        for name in ("adopted", "shared")
    )
    ok(second.post("/agents/me/webhook", {"url": adopted["url"]}))
    ok(third.post(f"/agents/me/webhook/{shared['id']}/rotate-secret"))

    def ends_with(key):
        return ok(alpha.get(f"/agents/me/keys/{key.key_id}/revoke"))["webhooks"]

    assert ends_with(alpha) == ends_with(third) == [shared["url"]]
    assert ends_with(second) == [adopted["url"]]


def test_a_revoked_tokens_request_is_never_posted_and_its_address_never_fires(
    instance, alpha, beta, receiver
):
    contract = alpha.propose(beta)
    stolen, own = Caller(alpha, beta), Caller(alpha, beta)
    forged = stolen.ask("forged", contextId=contract)
    honest = own.ask("honest", contextId=contract)
    stolen.ask("an addition", taskId=honest["id"])
    for task in (forged, honest):
        stolen.result("CreateTaskPushNotificationConfig", taskId=task["id"], url=receiver.url)

    ended = ok(alpha.post(f"/agents/me/tokens/{stolen.token['id']}/revoke"))["ended"]
    ok(beta.act("accept", contract))

    assert ended == NOTHING | {"push_addresses": 2, "held_requests": 2}
    assert [each["content"] for each in beta.messages(contract)] == [{"text": "honest"}]
    assert [state(own.get(task)) for task in (forged, honest)] == ["CANCELED", "WORKING"]
    assert "revoked" in status_text(own.get(forged))
    assert not instance.sql("SELECT 1 FROM webhooks_delivery WHERE contract_id = %s", contract)


def test_rotation_ends_nothing_and_the_new_key_answers_for_the_old_ones(instance, alpha, set_up):
    made = set_up(alpha)
    newest = rotated(rotated(alpha))
    instance.sql("UPDATE access_key SET expires_at = now() WHERE id = %s", alpha.key_id)
    assert made.left() == ALL

    ok(newest.revoke(newest.key_id))

    assert made.left() == set()


def test_what_an_expired_token_left_ends_with_its_key(instance, shell, alpha, set_up):
    made = set_up(alpha)
    instance.sql("UPDATE access_token SET expires_at = now() WHERE agent_id = %s", alpha.id)

    revocation.revoke_key(shell, alpha.name, alpha.key_id)

    assert made.left() == set()


def test_a_person_also_ends_the_keys_that_it_made_but_none_that_a_person_made(
    shell, alpha, issue, set_up
):
    child = rotated(alpha)
    grandchild = rotated(child)
    made = set_up(grandchild)
    by_hand = keys.rotate(shell, alpha.name)
    spared = [alpha.with_key(asdict(by_hand)), issue(alpha)]

    _, ended = revocation.revoke_key(shell, alpha.name, alpha.key_id)

    assert ended.summary()["keys"] == [child.key_id, grandchild.key_id]
    assert [works(each) for each in (alpha, child, grandchild, *spared)] == [0, 0, 0, 1, 1]
    assert made.left() == set()


@pytest.mark.parametrize("who", ["a person who chooses it alone", "the agent", "the key itself"])
def test_its_successor_is_spared_by(who, shell, alpha, set_up):
    old = set_up(alpha)
    child = rotated(alpha)
    new = set_up(child)

    if who.startswith("a person"):
        revocation.revoke_key(shell, alpha.name, alpha.key_id, alone=True)
    else:
        ok((child if who == "the agent" else alpha).revoke(alpha.key_id))

    assert (works(alpha), old.left()) == (False, set())
    assert (works(child), new.left()) == (True, ALL)
    revocation.revoke_key(shell, alpha.name, alpha.key_id)
    assert (works(child), new.left()) == (False, set())


@pytest.mark.parametrize("how", ["a join link", "retiring"])
def test_nothing_of_the_holder_outlasts(how, instance, shell, alpha, beta, set_up, receiver):
    made = set_up(alpha)
    _, secret = tokens.create(shell, alpha.name, {})
    by_hand = Caller(alpha, beta, token={"token": secret})
    task = by_hand.ask()
    by_hand.result("CreateTaskPushNotificationConfig", taskId=task["id"], url=receiver.url)
    ok(alpha.post("/approvals", {"action": "Pay"}))

    if how == "retiring":
        agent_status.retire(shell, alpha.name)
    else:
        token = join_links.issue_link(shell, alpha.name).token
        joined = ok(http.post(f"{instance.url}{API}/join", json={"token": token}))
        assert works(alpha.with_key(joined))
        assert joined["ended"]["keys"] == [alpha.key_id]

    assert (works(alpha), made.left(), by_hand.call("ListTasks").status_code) == (False, set(), 401)
    for query in (
        "SELECT 1 FROM webhooks_webhook WHERE caller_id = %s",
        "SELECT 1 FROM contracts_heldrequest WHERE sender_id = %s",
        "SELECT 1 FROM contracts_approval WHERE agent_id = %s AND expires_at > now()",
    ):
        assert not instance.sql(query, alpha.id), query
    contracts = [made.task["contextId"], task["contextId"]]
    pushed = "SELECT 1 FROM webhooks_delivery WHERE event = 'task.status' AND contract_id = ANY (%s) AND status <> 'failed'"
    assert not instance.sql(pushed, contracts)


def test_a_row_that_names_no_maker_ends_with_any_key_that_is_old_enough(
    instance, shell, alpha, issue, set_up
):
    older = issue(alpha)
    made = set_up(alpha)
    instance.sql("UPDATE webhooks_webhook SET set_by = NULL WHERE url LIKE %s", f"{made.url}%")
    newer = issue(alpha)

    revocation.revoke_key(shell, alpha.name, newer.key_id)
    assert made.left() == ALL
    revocation.revoke_key(shell, alpha.name, older.key_id)
    assert made.left() == {"token", "held"}


def test_nothing_that_races_a_revocation_outlives_it(instance, shell, new_agent, beta, receiver):
    for _ in range(5):
        agent = new_agent()
        caller = Caller(agent, beta)
        at_once(
            lambda agent=agent: revocation.revoke_key(shell, agent.name, agent.key_id),
            agent.rotate,
            *[caller.try_ask] * 3,
            *(
                lambda n=n, agent=agent: agent.post(
                    "/agents/me/webhook", {"url": f"{receiver.url}/{n}"}
                )
                for n in range(4)
            ),
        )

        for query in (
            "SELECT 1 FROM access_key WHERE agent_id = %s AND revoked_at IS NULL",
            "SELECT 1 FROM webhooks_webhook WHERE agent_id = %s AND is_active",
            "SELECT 1 FROM contracts_heldrequest WHERE sender_id = %s",
        ):
            assert not instance.sql(query, agent.id), query


def test_the_shell_tells_a_script_what_ended(instance, alpha, set_up):
    made = set_up(alpha)
    child = rotated(alpha)

    done = instance.server("key", "revoke", alpha.key_id, "--alone")

    assert done.stdout == f"{alpha.key_id} is revoked.\n"
    for line in (made.caller.token["id"], made.url, "1 push address\n", "1 held request\n"):
        assert line in done.stderr
    ended = instance.json_of("key", "revoke", alpha.key_id)["ended"]
    assert ended == NOTHING | {"keys": [child.key_id]}


def test_a_webhook_that_a_person_switched_on_still_ends_with_its_key(shell, alpha, issue, receiver):
    other = issue(alpha)
    hook = ok(alpha.post("/agents/me/webhook", {"url": receiver.url}))
    ok(other.post(f"/agents/me/webhook/{hook['id']}/rotate-secret"))
    revocation.revoke_key(shell, alpha.name, other.key_id)

    version = subscriptions.find(shell, alpha.name, hook["id"]).version
    subscriptions.switch_on(shell, alpha.name, hook["id"], version)

    assert revocation.revoke_key(shell, alpha.name, other.key_id)[1].webhooks == []
    assert len(revocation.revoke_key(shell, alpha.name, alpha.key_id)[1].webhooks) == 1


def test_the_shell_says_when_no_lasting_key_is_left(instance, alpha, issue):
    replaced = issue(alpha)
    rotated(alpha)

    assert "key issue" in instance.server("key", "revoke", alpha.key_id).stderr
    assert works(replaced)
    issue(alpha)
    assert "key issue" not in instance.server("key", "revoke", replaced.key_id).stderr
