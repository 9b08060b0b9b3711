"""The parts of `a2a front` that need no server."""

import pytest

from a2a_comms.front import forwarding, versions


def test_the_newest_version_over_json_rpc_is_chosen():
    def offer(binding, version):
        return {
            "url": f"/{binding}{version}",
            "protocolBinding": binding,
            "protocolVersion": version,
        }

    def chosen(**card):
        found = versions.choose(card)
        return found and (found[0].version, found[1]["url"])

    both = [offer("GRPC", "1.0"), offer("JSONRPC", "0.3"), offer("JSONRPC", "1.0.1")]
    assert chosen(supportedInterfaces=both, url="/old") == ("1.0", "/JSONRPC1.0.1")
    assert chosen(supportedInterfaces=both[:1]) is None
    extra = [{"url": "/rpc", "transport": "JSONRPC"}]
    assert chosen(url="/g", preferredTransport="GRPC", additionalInterfaces=extra) == (
        "0.3",
        "/rpc",
    )


@pytest.mark.parametrize(
    "part", [{"url": "urn:example:a"}, {"raw": "AA=="}, {"text": "a", "url": "b"}, {"text": 1}, 7]
)
def test_a_peer_cannot_pass_its_content_off_as_a_file(part):
    content = {"parts": [{"text": "Read this"}, part]}

    assert forwarding.request_parts(content) == [{"data": content}]
