"""The wall and the screen on a message's way, through a broker and without one."""

from a2a_comms.guard import outgoing
from tests.support.guard import fake_secrets


def test_send_and_ask_refuse_a_secret_unless_a_person_insists(
    a2a, instance, alpha, beta, monkeypatch
):
    monkeypatch.setenv("A2A_BASE_URL", instance.url)
    monkeypatch.setenv("A2A_API_KEY", alpha.key_id)
    monkeypatch.setenv("A2A_SIGNING_SECRET", alpha.secret)
    contract, text = alpha.agree(beta), f"Use {fake_secrets.token()}"

    for words in (
        ["send", contract, text],
        ["send", contract, alpha.secret],
        ["ask", beta.name, text, "--timeout", "1"],
    ):
        done = a2a(*words)
        assert done.code == 1
        assert "--allow-secret" in done.err
        assert fake_secrets.token() not in done.err
    assert beta.messages(contract) == []
    assert a2a("send", contract, text, "--allow-secret").code == 0
    monkeypatch.setattr(outgoing, "find_spec", lambda name: None)  # as without the extra
    assert a2a("send", contract, text).code == 0
    assert [each["content"] for each in beta.messages(contract)] == [{"text": text}] * 2
