import re
from pathlib import Path

from a2a_comms import guard as package
from a2a_comms.guard.claims import facts, kinds
from tests.support.guard.claims import at_work, claim, results


def test_a_link_put_in_after_the_check_is_not_followed(guard, tmp_path, monkeypatch):
    caller, playground = at_work(guard)
    (playground / "folder").mkdir()
    (tmp_path / "outside").write_text("x")
    decide = facts.decide

    def decide_and_swap(*arguments):
        (playground / "folder").rmdir()
        (playground / "folder").symlink_to(tmp_path)
        return decide(*arguments)

    monkeypatch.setattr(facts, "decide", decide_and_swap)

    assert results(caller, claim("file_exists", path="folder/outside")) == ["unverifiable"]


def test_what_is_no_claim_is_unverifiable(guard):
    caller, _ = at_work(guard)
    claims = [
        "The tests pass.",
        {"kind": ["date"]},
        claim("file_exists"),
        claim("file_exists", path="a\0"),
        claim("line_count", path="a.txt", value="2"),
        claim("command", name="rm", exit=0),
        claim("date", value="yesterday"),
        claim("said", turn=1, quote="Hello"),
    ]

    assert set(results(caller, *claims)) == {"unverifiable"}


def test_every_rule_that_can_be_cited_exists():
    source = "".join(
        file.read_text() for file in Path(package.__file__).parent.glob("[bcmt]*/**/*.py")
    )
    used = set(
        re.findall(
            r'"((?:wall|path|net|two|tool|guard|screen|memory|budget|delegate)\.[a-z_]+)"', source
        )
    )
    cited = {
        rule for rule in kinds.RULES if rule.partition(".")[0] not in ("rules", "tier", "limit")
    }

    assert cited <= used
