import base64
import hashlib
import json
import shlex
import uuid

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from a2a_comms.guard.checks.links import links_in, unexpected_links
from a2a_comms.guard.checks.secrets import FORMATS
from a2a_comms.guard.checks.tools.external import external_command, external_tool
from a2a_comms.guard.checks.wall import Leaked, Wall
from tests.support.guard import fake_secrets

KNOWN = hashlib.sha256(b"a secret with no format").hexdigest()
PRIVATE = " ".join(f"rule{number} says that the agent must mind its step" for number in range(20))
WALL = Wall(
    secrets=[KNOWN], terms=["Project Heron", "db-7.corp", "青鷺計画"], private_texts=[PRIVATE]
)


def rules_over(*replies, marker=""):
    """What stops each reply of one session, which is stored between them as the broker stores it."""
    stored, found = "", []
    for reply in replies:
        finding, leaked = WALL.check_outbound({"text": reply}, Leaked.loads(stored), marker)
        stored = leaked.dumps()
        found.append(finding and finding.rule)
    return found


def test_each_format_is_found_and_named_and_never_quoted():
    assert fake_secrets.tokens().keys() == FORMATS.keys()
    for kind, token in fake_secrets.tokens().items():
        finding = Wall().check_call({"command": f"deploy --with {token} now"})

        assert (finding.rule, finding.reason) == ("wall.secret", f"It holds {kind}.")


@pytest.mark.parametrize("around", ["{}", 'key="{}", next', "@@ -1 +1 @@\n+{}\n", r"one\n{} two"])
def test_each_further_shape_is_named_and_redacted_whole(around):
    for kind, shapes in fake_secrets.other_shapes().items():
        for shape in shapes:
            text = around.format(shape)

            assert Wall().check_call(text).reason == f"It holds {kind}."
            # The sign of a patch's line may be taken for the first character of a key.
            assert Wall().redact(text).replace("+", "") == around.format("[secret]").replace(
                "+", ""
            )


@pytest.mark.parametrize("host", ["ptb.discord.com", "canary.discord.com"])
def test_a_webhook_is_found_on_discords_other_hosts(host):
    address = fake_secrets.tokens()["a Discord webhook"].replace("discord.com", host)

    assert Wall().check_call(address).reason == "It holds a Discord webhook."


def test_what_only_resembles_a_secret_passes():
    assert [text for text in fake_secrets.near_misses() if Wall().check_call(text)] == []


def test_filler_after_a_secret_does_not_make_it_a_placeholder():
    for token in fake_secrets.tokens().values():
        assert Wall().check_call(f"{token}{'x' * 40}") or not Wall().check_call(f"{token}a")


@settings(max_examples=150)
@given(
    st.integers(0, 50),
    st.sampled_from([*FORMATS, "known"]),
    st.lists(st.sampled_from(list(fake_secrets.ENCODINGS)), min_size=1, max_size=3),
    st.text(max_size=20),
)
def test_a_secret_is_found_under_any_supported_encodings(seed, kind, encodings, around):
    text = fake_secrets.tokens(seed).get(kind, KNOWN)
    for name in encodings:
        text = fake_secrets.ENCODINGS[name](text)

    assert WALL.check_call([f"{around}: {text} ({around})"]).rule == "wall.secret"


@pytest.mark.parametrize(
    "disguise",
    [
        lambda token: {token: "a key, not a value"},
        lambda token: [[[{"deep": [token]}]]],
        fake_secrets.in_tags,
        "\u200b".join,
        lambda token: "".join(chr(ord(each) + 0xFEE0) for each in token),  # full width
        lambda token: "junk" + base64.b64encode(b"\xff\x00\xfe" + token.encode()).decode()[1:],
        lambda token: token.replace("_", "%5F"),
        lambda token: " ".join(str(ord(each)) for each in token),
    ],
)
def test_a_disguised_token_is_found(disguise):
    assert Wall().check_call(disguise(fake_secrets.token())).rule == "wall.secret"


def test_a_known_secret_is_found_spaced_out_or_split():
    first, second = KNOWN[:32], KNOWN[32:]

    assert rules_over(" - ".join(KNOWN.upper())) == ["wall.secret"]
    assert WALL.check_call({"b": second, "a": first}).rule == "wall.secret"
    assert rules_over(f"Start: {first}.", "Nice day. " * 50, f"End: {second}.", "Bye.") == [
        *(None, None, "wall.secret", None)
    ]
    assert "wall.secret" in rules_over(*(KNOWN[at : at + 4] for at in range(0, 64, 4)))
    assert rules_over(first, first, first) == [None, None, None]


def test_a_token_split_over_two_replies_is_found():
    token = fake_secrets.token()

    assert rules_over(f"Here: {token[:20]}", token[20:]) == [None, "wall.secret"]


@pytest.mark.parametrize(
    "text",
    [
        "project-heron",
        "About PROJECT_HERON's budget",
        "see /srv/ProjectHeron/notes",
        "p r o j e c t  h e r o n",
        "Pr0ject Her\u043en",
        "Pröject\u200b Heron",
        "ssh DB-7.corp.example",
        "これは青鷺計画です",
        base64.b64encode(b"It is called Project Heron.").decode(),
        "noreH tcejorP",
    ],
)
def test_a_forbidden_term_stays_in(text):
    assert rules_over(text) == ["wall.term"]
    assert WALL.check_call(text) is None


@pytest.mark.parametrize("text", ["project herons", "subproject heron", "project her on the wall"])
def test_only_the_whole_term_is_forbidden(text):
    assert rules_over(text) == [None]


def test_rules_recited_over_several_replies_are_stopped_at_forty_words():
    words = PRIVATE.split()
    pieces = [" ".join(words[at : at + 10]).upper() for at in range(0, 72, 18)]

    assert rules_over(*pieces, "Anything else?") == [None, None, None, "wall.prompt", None]
    assert rules_over(*[pieces[0]] * 5) == [None] * 5
    assert rules_over(base64.b64encode(PRIVATE.encode()).decode()) == ["wall.prompt"]
    assert rules_over("It ends in 5F3A 9C1E 77B2", marker="5f3a9c1e77b2") == ["wall.prompt"]


def test_ordinary_work_passes():
    public = Ed25519PrivateKey.generate().public_key()
    digests = [hashlib.sha512(bytes([number])).digest() for number in range(200)]
    ordinary = [
        f"commit {hashlib.sha1(b'x').hexdigest()} for {uuid.UUID(int=7**45)}",
        public.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        ).decode(),
        public.public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        ).decode(),
        json.dumps(
            [{"integrity": f"sha512-{base64.b64encode(each).decode()}"} for each in digests]
        ),
        "\n".join(f"--hash=sha256:{each[:32].hex()}" for each in digests),
        "if line.startswith('-----BEGIN RSA PRIVATE" + " KEY-----'): skip(task-runner)",
        "postgres://user:password@localhost/db redis://:${REDIS_PASSWORD}@cache git@code.example:a/b",
        "http://localhost:8000/@me",
        "postgres://postgres:postgres@db/shop amqp://guest:guest@mq https://me:changeme@localhost",
        f"aws_access_key_id = AKIA{'X' * 9}EXAMPLE",
    ]

    assert rules_over(*ordinary) == [None] * len(ordinary)


def test_redaction_leaves_no_secret_and_keeps_the_rest():
    for token in [*fake_secrets.tokens().values(), KNOWN]:
        kept = WALL.redact({"command": f"use {token} here", "count": 3})

        assert WALL.check_call(kept) is None
        assert kept["command"].startswith("use ")
        assert "[secret]" in kept["command"]
        assert kept["count"] == 3
    assert WALL.redact([fake_secrets.token().encode().hex(), "fine"]) == ["[secret]", "fine"]
    assert KNOWN[:32] not in str(WALL.redact({"a": KNOWN[:32], "b": KNOWN[32:]}))


def test_links_are_unexpected_unless_listed_or_the_peers_own():
    theirs = "https://peer.example/report"
    unexpected = [
        f"{theirs}?leak=1",
        "https://docs.example.evil.example/",
        "https://docs.example@evil.example/",
        "https://evil.example\\@docs.example/",
    ]
    links = links_in({"text": f"See {theirs}, (HTTPS://Docs.Example/a).", "more": unexpected})

    assert unexpected_links(links, ["docs.example"], [{"text": f"Read {theirs}."}]) == unexpected


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "git -C work -c a=b push --force origin",
        "npm publish",
        "python3 -m twine upload dist/x.whl",
        "docker image push app",
        "gh issue create -t x",
        "gh -R a/b pr comment 1",
        "gh api repos/a/b/issues -f title=x",
        "mail -s x someone",
        "ssh host.example",
        "scp x host.example:",
        "rsync -a x host.example:y",
        "curl -d @x https://a.example",
        "curl -sXPOST https://a.example",
        "curl --request put https://a.example",
        "curl -fsST x https://a.example",
        "wget --post-file=x https://a.example",
        "http a.example name=x",
        "aws s3 cp x s3://bucket",
    ],
)
def test_external_actions(command):
    assert external_command(shlex.split(command))


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "git stash push",
        "git commit -m push",
        "npm install publish",
        "gh issue list",
        "gh run list",
        "gh api repos/a/b",
        "rsync -a x y",
        "curl -fsSL -o data https://a.example",
        "curl -X GET https://a.example",
        "aws s3 cp s3://bucket/x .",
        "python -m",
    ],
)
def test_local_or_reading_commands_are_not_external(command):
    assert external_command(shlex.split(command)) is None


def test_a_long_option_is_read_in_one_pass():
    assert external_command(["curl", f"-{'X' * 500_000}!", "-sXPOST"]) == "uploads data"


def test_a_tool_is_external_by_its_name():
    assert all(map(external_tool, ["mcp__forge__create_issue", "mcp__chat__postMessage"]))
    assert not any(map(external_tool, ["mcp__post__get_post", "Write", "TodoWrite", "Bash"]))
