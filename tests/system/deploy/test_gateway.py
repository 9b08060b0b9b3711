"""The way into a cluster: valid in the Gateway API, and all that the manual asks of a proxy."""

import json
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from tests.support.programs.tools import from_npm, output_of, program
from tests.system.deploy import files

# These are generated from the two projects' CustomResourceDefinitions.
SCHEMAS = ["@kubernetes-models/gateway-api@2.0.0", "@kubernetes-models/envoy-gateway@2.0.0"]


def faults(manifests):
    script = Path(__file__).with_name("gateway_faults.mjs")
    found = output_of(program("node"), script, from_npm(*SCHEMAS), input=json.dumps(manifests))
    return json.loads(found)


def manifest(kind, name="web"):
    (found,) = [m for m in files.kubernetes() if (m["kind"], m["metadata"]["name"]) == (kind, name)]
    return found


def spec(kind, name="web"):
    return manifest(kind, name)["spec"]


def seconds(duration):
    return int(duration.removesuffix("s"))


def test_every_object_meets_its_schema():
    misspelt = {"rules": [{"timeout": "1s", "timeouts": {"request": "a minute"}}]}

    assert faults(list(filter(files.is_of_the_gateway, files.kubernetes()))) == []
    assert faults([manifest("HTTPRoute") | {"spec": misspelt}]) == [
        "HTTPRoute/spec/rules/0/timeouts/request: pattern",
        "HTTPRoute/spec/rules/0/timeout: unknown",
    ]


def test_only_https_leads_to_the_web_pods():
    listeners = {each["name"]: each for each in spec("Gateway")["listeners"]}
    public = urlsplit(files.pod_environment("web", {"a2a-comms": {}})["A2A_PUBLIC_URL"])

    def route(name):
        (parent,), (rule,) = (spec("HTTPRoute", name)[key] for key in ("parentRefs", "rules"))
        assert parent["name"] == manifest("Gateway")["metadata"]["name"]
        return listeners[parent["sectionName"]], rule

    (secure, forward), (plain, redirect) = route("web"), route("redirect")

    assert "Ingress" not in [each["kind"] for each in files.kubernetes()]
    assert {each["hostname"] for each in listeners.values()} == {public.hostname}
    assert (secure["protocol"], secure["port"], secure["tls"]["mode"]) == (
        "HTTPS",
        443,
        "Terminate",
    )
    assert forward["backendRefs"] == [{"name": "web", "port": spec("Service")["ports"][0]["port"]}]
    assert "Strict-Transport-Security" in str(forward["filters"])
    assert (plain["port"], list(redirect)) == (80, ["filters"])
    assert redirect["filters"][0]["requestRedirect"]["scheme"] == "https"


def test_long_polls_and_streams_are_neither_cut_nor_repeated():
    (rule,) = spec("HTTPRoute")["rules"]
    client, backend = spec("ClientTrafficPolicy"), spec("BackendTrafficPolicy")

    for (target,) in (client["targetRefs"], backend["targetRefs"]):
        assert files.is_of_the_gateway(manifest(target["kind"], target["name"]))
    assert rule["timeouts"] == {"request": "0s"}
    assert seconds(client["timeout"]["http"]["streamIdleTimeout"]) > settings.A2A_MAX_WAIT_SECONDS
    assert seconds(backend["timeout"]["http"]["connectionIdleTimeout"]) < 15
    assert "retry" not in rule | backend


def test_an_upload_has_as_long_as_a_node_gives_it():
    limits = spec("ClientTrafficPolicy")["timeout"]["http"]

    assert seconds(limits["requestReceivedTimeout"]) >= settings.A2A_UNUSED_FILE_SECONDS
    assert "requestBuffer" not in spec("BackendTrafficPolicy")


def test_the_gateways_own_proxy_logs_no_query_and_is_let_through_to_the_pods():
    settings_of = spec("GatewayClass", spec("Gateway")["gatewayClassName"])["parametersRef"]
    proxy = manifest(settings_of["kind"], settings_of["name"])

    assert proxy["metadata"]["namespace"] == settings_of["namespace"]
    assert proxy["spec"]["telemetry"]["accessLog"] == {"disable": True}
    assert "envoy-gateway-system" in str(spec("NetworkPolicy", "requests-to-web")["ingress"])
