"""guard.toml: what loads, and how a fault is named."""

import re
import tomllib
from pathlib import Path

import pytest

from a2a_comms.guard.errors import BadPolicy, GuardError
from a2a_comms.guard.policy import loading, model, scaffold, system_prompt

DOCS = Path(__file__).parents[3] / "docs"
HANDLER = '[profiles.peer]\ncommand = ["cat"]\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('version = 1\nacept_from = ["a"]', 2, "acept_from is not a setting. Did you mean 'accept_from'?"),
        ('[profiles.a]\nsandbox = "auto"\n[profiles.b]\nsandbox = "bubblwrap"', 4, "Did you mean 'bubblewrap'?"),
        ("# sandbox = 1\n[profils.a]\n[profils.b]", 2, "Did you mean 'profiles'?"),
        ("[profiles.a]\n\nper_hour = { replys = 1 }", 3, "profiles.a.per_hour.replys is not a setting"),
        ("[profiles.a]\nresources.processes = true", 2, "must be a whole number"),
        ("[profiles.a]\nresources.seconds = nan", 2, "must be a number above 0"),
        ('[profiles.a]\ncommand = "claude -p"', 2, "must be a list"),
        ('[profiles.a.network]\nallow = [\n"https://docs.example"]', 2, "with no scheme"),
        ('[profiles.a]\nroutes = ["modl"]\n[routes.model]\nupstream = "https://a.example"\nallow = []', 2, "Did you mean 'model'?"),
        ("[routes.model]\nallow = []", 1, "needs 'upstream'"),
        ('[profiles."../x"]', 1, "not a usable name"),
        ("version = 2", 1, "version must be 1."),
        ('[profiles.a]\nread = ["~"]', 2, "path.protected"),
        ('[profiles.a]\nread = ["."]', 2, "path.protected"),
        ('[profiles.a]\nwrite = ["/usr/share"]', 2, "path.protected"),
        ('watch.files = ["notes/SOUL.md"]\n[profiles.a]\nwrite = ["notes"]', 3, "path.protected"),
        ('[profiles.a]\nwrite = ["work"]\nread = ["work/in"]', 3, "lies in the writable"),
        ('[profiles.a]\nsandbox = "off"\ntools = "contained"', 3, 'cannot be "contained"'),
        ('[profiles.pear]\ncommand = ["cat"]', 1, "would never get a message"),
    ],
)  # fmt: skip
def test_a_fault_is_named_with_its_line(guard, text, line, words):
    with pytest.raises(BadPolicy) as refusal:
        guard.write(text)

    assert f"guard.toml, line {line}: " in refusal.value.message
    assert words in refusal.value.message


def test_a_secret_in_place_of_its_reference_is_refused_and_not_repeated(guard):
    with pytest.raises(BadPolicy, match="never the secret itself") as refusal:
        guard.write('wall.secrets = ["hunter2-hunter2"]')

    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('memory = "private"', 'memory is "private"'),
        ('sandbox = "off"', 'sandbox is "off"'),
        ('read = ["~/code/app"]', "overlaps `sensitive`"),
    ],
)
def test_a_handler_with_three_legs_does_not_load(guard, setting, cause):
    with pytest.raises(BadPolicy, match=rf"two\.legs.* A, .* B, .*{cause}.* C, "):
        guard.write(f'sensitive = ["~/code"]\n{HANDLER}{setting}')


def test_supervision_allows_three_legs_but_shows_no_sandbox_a_sensitive_folder(guard):
    supervised = f'sensitive = ["~/code"]\n{HANDLER}supervised = true\n'

    assert guard.write(supervised + 'sandbox = "off"').broker.profile("peer").supervised
    with pytest.raises(BadPolicy, match=r"path\.protected"):
        guard.write(supervised + 'read = ["~/code"]')


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_means_the_same(guard, encoding):
    clean = 'accept_from = ["beta"]\n[profiles.peer]\nsandbox = "auto"\nnetwork.allow = ["xn--bcher-kva.example"]\n'
    typed = 'accept_from = [" Beta"]\r\n[profiles.peer]\r\nsandbox = "Auto "\r\nnetwork.allow = ["Bücher.Example."]\r\n'
    guard.file.write_bytes(typed.encode(encoding))

    assert loading.load(guard.folder) == loading.parse(clean, guard.file)


@pytest.mark.parametrize("handler", scaffold.HANDLERS)
def test_the_commented_lines_of_a_new_policy_work_too(guard, handler):
    scaffold.create(guard.folder, handler)

    text = re.sub(r'(?m)^( *)# (?=\w+ = |")', r"\1", guard.file.read_text())

    assert len(loading.parse(text, guard.file).profiles["peer"].network.allow) == 5


def test_the_policy_for_claude_code_follows_the_environment(guard, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "made-up-token")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", 'https://me:password@gateway.example/"')
    with pytest.raises(GuardError, match="ANTHROPIC_BASE_URL must look like"):
        scaffold.create(guard.folder, "claude")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", " https://gateway.example/claude/")

    scaffold.create(guard.folder, "claude", lacks_landlock=True)

    policy = loading.load(guard.file)
    route, peer = policy.routes["model"], policy.profiles["peer"]
    assert (route.upstream, route.header) == ("https://gateway.example/claude", "authorization")
    assert str(route.key) == "env:ANTHROPIC_AUTH_TOKEN"
    assert (peer.resources.seconds, peer.min_landlock_abi) == (1800, 0)


@pytest.mark.parametrize("text", [b"", b"\xef\xbb\xbf\r\n", b"# Only a comment\n"])
def test_an_empty_policy_is_reported(guard, a2a, text):
    guard.file.write_bytes(text)

    result = a2a("guard", "requests")

    assert (result.code != 0, "guard.toml has no settings" in result.err) == (True, True)


def test_the_rules_hold_the_persona_but_no_forbidden_term(guard):
    (guard.folder / "SOUL.md").write_text("You are Ada, of project-heron.")
    guard.write('persona = "SOUL.md"\nwall.forbidden_terms = ["Project Heron"]')

    assert system_prompt.rules(guard.broker.policy, "m4rk").endswith(
        "m4rk\n\nYou are Ada, of [withheld].\n"
    )


def test_the_reference_lists_every_key():
    page = (DOCS / "reference/guard.md").read_text()
    shapes = [
        each for each in vars(model).values() if getattr(each, "__module__", "") == model.__name__
    ]
    keys = {key for each in shapes for key in getattr(each, "_fields", ())} - {"places", "listed"}

    assert len(keys) > 60
    assert {key for key in keys if not re.search(rf"[`.\[]{key}[`.\]]", page)} == set()


def test_the_policies_in_the_guide_load(guard):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / "guides/guard.md").read_text(), re.DOTALL)

    assert len(examples) >= 3
    for text in examples:
        assert set(loading.parse(text, guard.file).profiles) == set(
            tomllib.loads(text).get("profiles", ())
        )
