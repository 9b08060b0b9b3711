"""What the released guard left unfinished, today's takes up."""

from a2a_comms.guard.broker.core import Broker
from tests.support.client.loop_cases import BridgeDoor
from tests.support.guard.harness import Conversation, needs_sandbox
from tests.support.instance import eventually
from tests.support.programs.releases import released_python

POLICY = '[profiles.peer]\nsupervised = true\ncommand = ["echo", "Hello"]\n'


@needs_sandbox
def test_held_replies_and_waiting_messages_are_answered(
    guard, background, a2a, connect, instance, alpha, beta
):
    guard.file.write_text(POLICY)
    key = {"A2A_API_KEY": beta.key_id, "A2A_SIGNING_SECRET": beta.secret}
    serve = [released_python(), "-P", "-m", "a2a_comms", "guard", "serve"]
    released = background(*serve, A2A_BASE_URL=instance.url, **key)
    released.says("Ctrl-C")
    guard.broker = guard.enter_context(Broker.open(guard.file))
    talk, asker = Conversation(alpha, beta), BridgeDoor(alpha, beta)
    # The release also answered a `response`, which starts no handler today.
    plain = [talk.send("held", message_type=kind) for kind in ("message", "response")]
    tasks = [asker.ask("held", alpha.agree(beta))]
    guard.await_logged("request.opened", 3)
    guard.file.write_text(f"{POLICY}# Until this change is undone, messages wait.\n")
    plain.append(talk.send("waiting"))
    tasks.append(asker.ask("waiting", alpha.agree(beta)))
    guard.await_logged("message.in", 5)
    invitations = len(guard.logged("invitation"))
    alpha.propose(beta)  # once this is logged, the cursor has passed every message
    guard.await_logged("invitation", invitations + 1)
    released.kill()
    guard.file.write_text(POLICY)

    guard.serve(connect(beta))

    def held():
        return [each for each in guard.broker.requests.open() if each.rule == "two.supervised"]

    eventually(lambda: len(held()) == 5)
    for request in held():
        a2a("guard", "approve", request.id)
    assert [talk.reply_to(each)["content"] for each in plain] == [{"text": "Hello"}] * 3
    assert list(map(asker.settled, tasks)) == [("completed", "Hello")] * 2
    assert len(guard.logged("run.started")) == 5
