"""Running `a2a listen` against a stand-in for the feed."""

import json

import pytest


@pytest.fixture
def hear(a2a, feed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *options: a2a("listen", "--once", "--json", *options)


def titles(text):
    return [json.loads(line)["data"]["title"] for line in text.splitlines()]
