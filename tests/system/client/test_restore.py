"""A responder that goes on running while its platform is restored from a backup."""

from urllib.parse import urlsplit

from a2a_comms import Client, Responder
from tests.support.client.loop_cases import SignedDoor
from tests.support.instance import SETTINGS, Instance
from tests.support.peer import ok

SMALL = {**SETTINGS, "A2A_WEB_WORKERS": "1", "A2A_LEASE_SECONDS": "2"}


def test_the_tasks_that_are_open_in_a_backup_are_answered_after_its_restore(tmp_path, in_thread):
    backup = str(tmp_path / "open.a2abackup"), "--passphrase-stdin"
    passphrase, handled = "a long enough passphrase\n", []

    def answer(message):
        handled.append(message.content["text"])
        return handled[-1].upper()

    original, restored = Instance(tmp_path / "before", SMALL), Instance(tmp_path / "after", SMALL)
    with original:
        alpha, beta = original.add_agent("alpha"), original.add_agent("beta")
        asker, contract = SignedDoor(alpha, beta), alpha.agree(beta)
        tasks = [asker.ask("waiting", contract), asker.ask("claimed", contract), asker.ask("held")]
        ok(beta.post(f"/tasks/{tasks[1]}/claim"))
        assert original.server("backup", *backup, stdin=passphrase).returncode == 0
        assert restored.server("restore", *backup, stdin=passphrase).returncode == 0
        client = Client(original.url, beta.key_id, beta.secret)

        with client, in_thread(Responder(client, answer, accept_from=["alpha"]).run):
            answers = [asker.settled(each) for each in tasks]
            original.stop()
            try:
                restored.start(urlsplit(original.url).port)
                assert [asker.settled(each) for each in tasks] == answers
            finally:
                restored.__exit__()

    assert answers == [("completed", each) for each in ("WAITING", "CLAIMED", "HELD")]
    assert sorted(handled) == sorted(["waiting", "claimed", "held"] * 2)
