"""The parts of `a2a receive` that need no process."""

from tests.support.client.stand_ins import SECRET


def test_it_does_not_start_without_a_secret_or_on_a_port_in_use(a2a, monkeypatch, chat_service):
    assert "A2A_WEBHOOK_SECRET" in a2a("receive", "--port", 0).err

    monkeypatch.setenv("A2A_WEBHOOK_SECRET", SECRET)
    assert "Cannot listen" in a2a("receive", "--port", chat_service.server_port).err
