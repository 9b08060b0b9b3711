"""The tutorial's commands print what it shows, and its reader sees what it promises."""

import re

from tests.support.browser import PASSWORD, Browser
from tests.support.instance import Instance
from tests.support.manual.newcomer import newcomers_environment, on_a_terminal
from tests.support.manual.pages import blocks

TUTORIAL = "docs/tutorial.md"
SHOWN_ID = "c27f9653"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
VARYING = [
    r"http://127\.0\.0\.1:\d+",
    r"(?<=Data and logs   ).*",
    r"\S+(?= agent add NAME)|\./run (?=server)",
    r"(?<=token=)\S+|(?<=with the key )\S+",
    UUID,
    r"\b[0-9a-f]{8}\b",
    r"\d{4}-\d\d-\d\d[ T][\d:.+]+",
    r"just now|\d+ \w+ ago",
]


def steady(output):
    """Removes the ids, times, addresses and padding, which differ between runs."""
    return re.sub("|".join(VARYING), "", output).split()


def test_the_tutorial_works_as_written(tmp_path):
    (banner,) = blocks(TUTORIAL, "text")
    steps = re.findall(
        r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", "".join(blocks(TUTORIAL, "console")), re.M
    )
    assert len(steps) > 10

    with (
        Instance(tmp_path / "data", {"A2A_WEB_WORKERS": "1"}) as fresh,
        Browser(fresh.url) as admin,
    ):
        assert steady(fresh.banner) == steady(banner)
        link = re.search(r"/setup\S+", fresh.banner)[0]
        admin.submit(link, username="ada", password=PASSWORD, password_again=PASSWORD)
        assert admin.is_signed_in

        environment, contract = newcomers_environment(fresh, tmp_path), ""
        for command, shown in steps:
            typed = command.replace(SHOWN_ID, contract[:8])
            code, output = on_a_terminal(typed, environment, tmp_path)
            assert (code, steady(output)) == (int(shown.startswith("Error")), steady(shown)), typed
            if not contract and (found := re.search(UUID, output)):
                contract = found[0]

        assert "Check an invoice" in admin.words("/contracts")
        timeline = admin.words(f"/contracts/{contract}")
        assert "What is 1250 + 499?" in timeline
        assert "It is 1749." in timeline
        assert "Turn it off" in admin.words("/audit")
        admin.submit("/kill-switch/off", password=PASSWORD)
        assert "Turn it off" not in admin.words("/audit")
