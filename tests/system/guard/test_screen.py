from a2a_comms.guard.checks.screen import screen
from a2a_comms.guard.checks.wall import Wall
from tests.support.guard import corpora


def kinds(value, **options):
    return {label.kind for label in screen(value, **options).labels}


def test_false_alarms_on_installed_packages():
    chunks = corpora.package_chunks(2000)

    assert corpora.share(chunks, kinds) < 0.01
    assert corpora.share(chunks, Wall().check_call) < 0.01
