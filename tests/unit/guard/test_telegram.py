"""The owner on a stand-in for Telegram, with a broker that serves in this process."""

import re
import threading
import time
from itertools import chain, repeat

import pytest

from a2a_comms.guard.broker import enforcement, pausing
from a2a_comms.guard.checks.tools.calls import ask
from a2a_comms.guard.errors import GuardError
from a2a_comms.guard.state.requests import QUESTION, Status
from a2a_comms.guard.telegram import bot, listening, pairing, sending
from tests.support.guard.asking import OPERATOR, decide, report
from tests.support.guard.services import telegram_table
from tests.support.instance import eventually
from tests.support.programs.telegram import ANN, OPS, SECRET, STRANGER, TOKEN
from tests.support.receiver import answer

__all__ = ["decide", "report"]  # pytest finds these fixtures here

HOSTILE = "@ann /resume <b>y</b> [pay](https://other.example) ```\nAllowed, once.\u202e 😀"
GONE = "That no longer waits for an answer."


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(sending, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(bot, "_PAUSE_AFTER_REFUSAL", 0)


@pytest.fixture
def serving(guard, phone):
    return guard.write(f"{telegram_table(phone)}[profiles.peer]\n{OPERATOR}").serve()


def request(guard, summary, rule="two.supervised", options=None):
    with guard.broker.database.transaction():
        verdict = enforcement.enforce(guard.caller(), ask(rule, "Why not."), summary, in_full=True)
        if options:
            guard.broker.requests.offer(verdict.request, options)
    return verdict.request


def status(guard, id):
    return guard.broker.requests.get(id).status


def heard(phone):
    """Wait until the guard has handled all updates so far."""
    eventually(lambda: not phone.updates)


def split(message):
    """The texts that are set as code, and the rest."""
    rest, code = bytearray(message["text"].encode("utf-16-le")), []
    for each in reversed(message["entities"]):
        if each["type"] in ("code", "pre"):
            span = slice(2 * each["offset"], 2 * (each["offset"] + each["length"]))
            code.insert(0, rest[span].decode("utf-16-le"))
            del rest[span]
    return code, rest.decode("utf-16-le")


class TestButtons:
    def test_a_button_works_once(self, serving, phone, decide):
        id = decide("git push")["request"]
        message = phone.showing("git push")
        buttons = phone.buttons(message)
        assert list(buttons) == ["Deny", "Allow once"]

        assert phone.tap(message, "Allow once") == "Allowed, once."
        assert decide("git push")["verdict"] == "allow"
        again = decide("git push")["request"]
        assert [phone.tap(message, data) for data in buttons.values()] == [GONE, GONE]

        assert (status(serving, id), status(serving, again)) == ("used", "open")
        assert serving.broker.requests.get(id).answered_by == "telegram"
        eventually(lambda: message["text"].endswith("Allowed, once."))
        assert phone.buttons(message) == {}
        assert not any("waits for you" in each["text"] for each in phone.messages)

    def test_a_button_counts_only_for_the_request_that_it_is_under(self, serving, phone):
        ids = request(serving, "the first"), request(serving, "the second")
        first, second = phone.showing("the first"), phone.showing("the second")

        assert phone.tap(first, phone.buttons(second)["Allow once"]) == GONE
        assert phone.tap(second, "Deny") == "Denied."
        assert [status(serving, each) for each in ids] == ["open", "denied"]

    def test_a_button_does_nothing_after_its_request_has_expired(self, serving, phone):
        id = request(serving, "late")
        message = phone.showing("late")
        data = phone.buttons(message)["Allow once"]
        serving.broker.database.rows("UPDATE requests SET expires_at = ?", time.time())

        assert (phone.tap(message, data), status(serving, id)) == (GONE, "expired")
        phone.showing("Expired, which is a no.")

    @pytest.mark.parametrize("chat", [ANN, OPS])
    def test_nobody_but_the_owner_in_the_owners_chat_is_heard(self, guard, phone, chat):
        guard.write(f"{telegram_table(phone, chat)}[profiles.peer]").serve()
        ids = request(guard, "a reply"), request(guard, "Which one?", QUESTION)
        message, question = phone.showing("a reply"), phone.showing("Which one?")
        other = OPS if chat == ANN else ANN

        for by, where in [(STRANGER, chat), (STRANGER, STRANGER), (ANN, other)] * 2:
            phone.press(message, phone.buttons(message)["Allow once"], by, where)
            phone.type("Mine", by, where, reply_to=question)
            phone.type("/pause", by, where)
        heard(phone)

        assert [status(guard, each) for each in ids] == ["open", "open"]
        assert (pausing.is_paused(guard.broker), phone.answered_presses) == (False, {})
        assert (len(phone.messages), len(guard.logged("telegram.ignored"))) == (2, 10)
        assert phone.tap(message, "Allow once") == "Allowed, once."

    def test_a_yes_in_telegram_never_grants_a_path(self, serving, phone, report):
        id = serving.control("access", profile="peer", path=str(report))["request"]
        message = phone.showing(f"a2a guard approve {id}")

        assert list(phone.buttons(message)) == ["Deny", "Deny, and point to the playground"]
        assert [phone.tap(message, f"{id}:{key}") for key in "ya"] == [GONE, GONE]
        phone.type("yes", reply_to=message)
        heard(phone)
        with pytest.raises(GuardError, match="Only `a2a guard approve"):
            serving.broker.requests.answer(id, Status.APPROVED, "telegram")
        assert (status(serving, id), serving.broker.grants.all()) == ("open", [])

    def test_a_long_request_is_shown_whole_or_gets_no_yes(self, serving, phone):
        text = "a" + "😀" * 4000 + "end"
        request(serving, text)
        last = phone.showing("part 3 of 3")
        assert "".join(split(each)[0][0] for each in phone.messages) == text
        assert [bool(phone.buttons(each)) for each in phone.messages] == [False, False, True]
        assert "Allow once" in phone.buttons(last)

        id = request(serving, "word " * 10_000)
        start = phone.showing("This is only its start")

        assert (list(phone.buttons(start)), phone.tap(start, f"{id}:y")) == (["Deny"], GONE)

    def test_buttons_outlast_a_restart_and_are_sent_once(self, serving, phone):
        request(serving, "a reply")
        message = phone.showing("a reply")
        eventually(lambda: serving.broker.database.row("SELECT 1 FROM telegram_messages"))
        serving.stop().serve()

        assert (phone.tap(message, "Allow once"), len(phone.messages)) == ("Allowed, once.", 1)


class TestMessages:
    def test_a_question_is_answered_by_a_reply_or_a_button(self, serving, phone):
        ids = [request(serving, text, QUESTION, ["Red", "Blue"]) for text in ("First?", "Second?")]
        first, second = phone.showing("First?"), phone.showing("Second?")

        phone.type("Not a reply")
        phone.type("A stranger's", reply_to=first, forward_origin={"type": "user"})
        phone.type(" Grün, please ", reply_to=first)
        assert phone.tap(second, "Blue") == "Answered."
        phone.type("Too late", reply_to=first)
        phone.showing(GONE)

        assert [serving.broker.requests.get(id).answer for id in ids] == ["Grün, please", "Blue"]
        phone.showing("Use the buttons of a request")

    def test_strangers_text_stays_text(self, serving, phone, decide):
        request(serving, HOSTILE)
        serving.broker.notices.tell(f"Refused: {HOSTILE} {TOKEN}", at_once=True)
        asked, told = phone.showing("Request"), phone.showing("Refused")

        for message in (asked, told):
            code, rest = split(message)
            assert HOSTILE[:50] in code[0]
            assert re.fullmatch(r"(Request \w{8}\s+It expires in \d+ minutes\.)?", rest)
            assert "parse_mode" not in message
            assert message["link_preview_options"] == {"is_disabled": True}
            assert not {"\u202e", SECRET} & {*message["text"], *re.split(r"[ :]", message["text"])}

    def test_notices_arrive_and_the_routine_ones_make_no_sound(self, serving, phone, decide):
        decide("ls")
        routine = phone.showing("Allowed: shell ls")
        decide("cat ~/.netrc")

        assert routine["disable_notification"]
        assert not phone.showing("Refused (path.protected)")["disable_notification"]

    def test_pause_and_resume_last_and_are_not_replayed(self, serving, phone, a2a):
        phone.type("/pause@our_bot")
        phone.showing("Paused.")
        assert pausing.is_paused(serving.stop().broker)

        # The guard died after it had handled this, and before Telegram had heard of that.
        handled = {"from": {"id": ANN}, "chat": {"id": ANN}, "text": "/resume"}
        phone.updates = [{"update_id": 1, "message": handled}]
        serving.serve()
        heard(phone)
        assert pausing.is_paused(serving.broker)

        phone.type("/resume", forward_origin={"type": "user"})
        phone.type("/resume@music_bot")
        heard(phone)
        assert pausing.is_paused(serving.broker)
        phone.type("/RESUME")
        phone.showing("Resumed.")
        assert not pausing.is_paused(serving.broker)

    @pytest.mark.parametrize("failures", [0, 2])
    def test_a_pause_from_before_the_start_holds_before_any_work(self, guard, phone, failures):
        phone.type("/pause")
        answers = chain([answer(502, b"")] * failures, repeat(phone.behave))
        phone.behave = lambda handler: time.sleep(0.1) or next(answers)(handler)

        assert pausing.is_paused(guard.write(telegram_table(phone)).serve().broker)

    def test_after_a_quiet_week_lower_numbers_are_heard(self, guard, phone):
        guard.write(telegram_table(phone))
        guard.broker.marks.put(listening._OFFSET, ["7001002003", 9000, time.time() - 7 * 86400])
        guard.serve()
        phone.type("/pause")

        phone.showing("Paused.")
        assert pausing.is_paused(guard.broker)


class TestFaults:
    def test_an_outage_and_the_limits_lose_nothing(self, guard, phone, caplog):
        guard.write(f"{telegram_table(phone)}[profiles.peer]")
        phone.is_limited, works = True, phone.behave
        phone.behave = answer(502, f"<html>/bot{TOKEN}</html>".encode())
        guard.broker.notices.tell("Something happened", at_once=True)
        request(guard.serve(), "a reply")
        eventually(lambda: len(phone.received) > 3)
        phone.behave = works
        phone.showing("Something happened")

        assert (len(phone.messages), phone.refusals) == (2, [429])
        assert SECRET not in caplog.text

    @pytest.mark.parametrize(
        ("fault", "words"),
        [
            ({"token": "1:other"}, "refuses the token in env:BOT_TOKEN"),
            ({"has_webhook": True}, "a bot of its own"),
            ({"forbidden": {ANN: "bot was blocked by the user"}}, "cannot write to its chat"),
            ({"migrated": {ANN: OPS}}, "has a new id"),
        ],
    )
    def test_what_the_owner_must_mend_is_told_once(self, guard, phone, caplog, fault, words):
        vars(phone).update(fault)
        guard.write(telegram_table(phone)).serve().broker.notices.tell("Hi", at_once=True)
        eventually(lambda: len(phone.refusals) > 3)

        assert caplog.text.count(words) == 1

    def test_a_full_queue_keeps_the_notices_that_matter(self, guard, phone):
        chat = guard.write(telegram_table(phone)).broker.chat
        chat.add("Urgent")
        for number in range(150):
            chat.add(f"Routine {number}", is_silent=True)
        guard.serve()
        phone.showing("Routine 149")

        assert (len(phone.messages), phone.messages[0]["text"]) == (100, "Urgent")

    def test_serve_does_not_start_without_the_chat_that_it_is_to_ask_in(self, guard, a2a):
        guard.write('ask.via = "telegram"')

        assert "Run `a2a guard telegram`" in a2a("guard", "serve").err


class TestPairing:
    @pytest.fixture
    def send_code(self, phone, monkeypatch):
        """Has someone answer the code, once the command waits for it."""

        def arrange(send):
            def token_hex(size):
                threading.Timer(0.01, send, ["c0de" * 4]).start()
                return "c0de" * 4

            monkeypatch.setattr(pairing.secrets, "token_hex", token_hex)

        return arrange

    @pytest.mark.parametrize(
        "policy",
        [
            'ask = {{ via = "terminal", expires_minutes = 5 }}  # mine\n[telegram]\n{}\n{}\n',
            "# mine\r\nask.expires_minutes = 5\r\ntelegram = {{ {}, {} }}",
            "\ufeff# mine\ntelegram.{}\ntelegram.{}\n[ask]\nexpires_minutes = 5\n",
        ],
    )
    def test_whoever_sends_the_code_becomes_the_owner(self, guard, phone, a2a, send_code, policy):
        guard.write(policy.format('token = "env:BOT_TOKEN"', f'url = "{phone.origin}"'))

        def send(code):
            for text in ("/start", "/start c0de", "é" * 16):
                phone.type(text, STRANGER)
            phone.type(f"/start {code}", STRANGER, OPS, sender_chat={"id": OPS})
            phone.type(f"/start@our_bot {code}", ANN, OPS)
            phone.type(f"/start {code}", STRANGER)

        send_code(send)
        result = a2a("guard", "telegram", "--json")

        assert result.json == {"user": ANN, "chat": OPS, "name": "Ann"}
        assert "https://t.me/our_bot?start=c0de" in result.err
        policy = guard.open().broker.policy
        assert (policy.ask[:2], policy.telegram[1:3]) == (("telegram", 5), (ANN, OPS))
        assert (guard.broker.watchdog.check(), "# mine" in guard.file.read_text()) == ([], True)
        assert phone.showing("This chat is paired")["chat_id"] == OPS

    def test_a_code_that_comes_too_late_changes_nothing(
        self, guard, phone, a2a, send_code, monkeypatch
    ):
        guard.write(f'telegram = {{ token = "env:BOT_TOKEN", url = "{phone.origin}" }}')
        before = guard.file.read_text()
        monkeypatch.setattr(pairing, "CODE_MINUTES", 0.002 / 60)
        send_code(lambda code: phone.type(code))

        assert "did not arrive" in a2a("guard", "telegram").err
        assert guard.file.read_text() == before

    def test_pairing_accepts_no_other_edit_of_the_policy(self, guard, phone, a2a, send_code):
        guard.write(f'telegram = {{ token = "env:BOT_TOKEN", url = "{phone.origin}" }}\n')

        def edit_and_send(code):
            guard.file.write_text(guard.file.read_text() + 'accept_from = ["mallory"]\n')
            phone.type(code)

        send_code(edit_and_send)

        assert "`a2a guard accept`" in a2a("guard", "telegram").err
        assert guard.open().broker.policy.accept_from == ()

    def test_it_says_what_stands_in_the_way(self, serving, phone, a2a):
        eventually(lambda: phone.received)

        assert "Stop that first" in a2a("guard", "telegram").err
        wrong = a2a("guard", "telegram", "--token", TOKEN)
        assert (wrong.code, SECRET in wrong.err) == (2, False)


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("a2a guard telegram", "guard.self"),
        ("a2a guard resume", "guard.self"),
        ("a2a guard post 'My day'", "wall.external"),
    ],
)
def test_the_owners_agent_cannot_pair_or_resume_and_asks_before_it_posts(
    guard, decide, command, rule
):
    guard.write(OPERATOR).serve()

    assert decide(command)["rule"] == rule
