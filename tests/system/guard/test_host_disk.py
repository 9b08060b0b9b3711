"""What a sandbox can learn about the host's disk by asking for verdicts."""

from pathlib import Path

from tests.support.guard.harness import needs_sandbox

pytestmark = needs_sandbox


def test_a_link_of_the_host_gets_the_answer_of_a_missing_file_and_no_grant_of_a_secret(guard):
    guard.write("[profiles.peer]")
    home = Path.home()
    for name in ("a", "b", "reports", ".ssh"):
        (home / name).mkdir()
    (home / "a/link").symlink_to(home / ".ssh")
    (home / "b/link").symlink_to(home / "reports")
    script = """
    os.symlink(given["home"] + "/.ssh", "own")
    paths = [given["home"] + name for name in ("/a/link", "/b/link", "/b/none")] + ["own"]
    answers = [api("access", path=path) for path in paths]
    result = [[sorted(each), each["verdict"], each["reason"].removeprefix(path)] for path, each in zip(paths, answers)]
    """

    to_a_secret, to_reports, missing, own = guard.python(script, home=str(home))

    assert to_a_secret == to_reports == missing
    assert (missing[1], own[1]) == ("ask", "deny")
    granted = {each.grant.path for each in guard.broker.requests.open() if each.grant}
    assert granted == {home / "reports", home / "b"}
