"""Metrics and JSON logs."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from a2a.server import command_lines
from tests.support.instance import SETTINGS, Instance, eventually
from tests.support.peer import code, http, ok

ROOT = Path(__file__).parents[3]
TOKEN = "m" * 32


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    settings = {"A2A_METRICS_TOKEN": TOKEN, "A2A_LOG_FORMAT": " JSON ", "A2A_SEAL_SECONDS": "1"}
    with Instance(tmp_path_factory.mktemp("watched"), SETTINGS | settings) as running:
        yield running


def scrape(instance, authorization=f"Bearer {TOKEN}"):
    return http.get(f"{instance.url}/metrics", headers={"Authorization": authorization})


def value(instance, name, **labels):
    families = text_string_to_metric_families(scrape(instance).text)
    found = [each for family in families for each in family.samples if each.name == name]
    return sum(each.value for each in found if labels.items() <= each.labels.items())


def test_metrics_need_their_token_and_do_not_exist_without_one(watched, instance):
    assert scrape(watched).status_code == scrape(watched, f"bearer  {TOKEN}").status_code == 200
    for wrong in ("", "Bearer", f"Bearer {TOKEN[1:]}", f"Basic {TOKEN}", "Bearer é".encode()):
        assert scrape(watched, wrong).status_code == 401
    assert scrape(instance, "Bearer").status_code == 404


def test_requests_of_all_processes_are_counted_and_timed(watched):
    alpha, beta = watched.add_agent("counted"), watched.add_agent("counting")
    contract = alpha.agree(beta)
    for _ in range(5):
        request = alpha.build("POST", f"/contracts/{contract}/messages", {"content": [1]})
        request.headers["Connection"] = "close"  # so that they spread over the processes
        ok(http.send(request))
    assert code(alpha.send(contract, {})) == (400, "EMPTY_MESSAGE")

    sends = {"endpoint": "Messages"}
    eventually(lambda: value(watched, "a2a_requests_total", **sends) == 6)

    assert value(watched, "a2a_requests_total", **sends, method="POST", status="201") == 5
    assert value(watched, "a2a_refusals_total", code="EMPTY_MESSAGE") == 1
    assert value(watched, "a2a_request_seconds_bucket", **sends, le="+Inf") == 6
    assert value(watched, "a2a_request_seconds_sum", **sends) > 0
    assert value(watched, "a2a_open_contracts") == 1


def test_backlog_and_seal_lag_show_a_worker_that_has_stopped(watched):
    alpha, beta = watched.add_agent("early"), watched.add_agent("late")
    ok(beta.post("/agents/me/webhook", {"url": "http://127.0.0.1:1/"}))
    worker = watched.child("a2a.server.worker")
    eventually(lambda: value(watched, "a2a_seal_lag_seconds") == 0)

    watched.pause_launcher()
    try:
        worker.kill()
        ok(alpha.act("cancel", alpha.propose(beta)))
        assert value(watched, "a2a_delivery_backlog") == 2
        assert value(watched, "a2a_delivery_lag_seconds") > 0
        assert value(watched, "a2a_seal_lag_seconds") > 0
        ok(beta.request("DELETE", "/agents/me/webhook", {"url": "http://127.0.0.1:1/"}))
    finally:
        watched.pause_launcher(False)


def test_every_line_of_a_request_is_json_and_carries_its_id(watched):
    agent = watched.add_agent("logged")
    watched.sql("ALTER TABLE access_token RENAME TO gone")
    try:
        response = agent.get('/agents/me/tokens?secret="x"')
    finally:
        watched.sql("ALTER TABLE gone RENAME TO access_token")
    request_id = response.headers["X-Request-Id"]

    fault, line = (json.loads(each) for each in watched.logs().splitlines() if request_id in each)

    assert (fault["request_id"], fault["level"]) == (request_id, "ERROR")
    assert "access_token" in fault["exception"]
    assert line == line | {
        "request_id": request_id,
        "address": agent.address,
        "path": "/api/v1/agents/me/tokens",
        "status": 500,
        "outcome": "INTERNAL_ERROR",
    }


def test_the_docs_and_the_example_alerts_name_real_metrics(watched):
    served = {each.name for each in text_string_to_metric_families(scrape(watched).text)}
    rules = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"][0][
        "rules"
    ]

    def named(text):
        return {re.sub("_(total|bucket)$", "", each) for each in re.findall(r"a2a_\w+", text)}

    assert named((ROOT / "docs/guides/monitoring.md").read_text()) == served
    assert named(" ".join(rule["expr"] for rule in rules)) <= served


def test_a_store_that_is_down_is_reported_beside_what_the_other_knows(watched):
    watched.pause_launcher()
    try:
        watched.child("unixsocket").kill()
        eventually(lambda: value(watched, "a2a_store_up", store="redis") == 0)
        assert value(watched, "a2a_store_up", store="postgresql") == 1
        assert "a2a_kill_switch_on 0.0" in scrape(watched).text
    finally:
        watched.pause_launcher(False)
    eventually(lambda: value(watched, "a2a_store_up") == 2)


def test_the_scheduler_reports_a_fault_as_json(tmp_path):
    settings = {"A2A_LOG_FORMAT": "json", "A2A_SWEEP_SECONDS": "1"}  # and no Redis runs
    environment = Instance(tmp_path, settings).environment

    with subprocess.Popen(
        command_lines.SCHEDULER, env=environment, stderr=subprocess.PIPE
    ) as scheduler:
        line = scheduler.stderr.readline()
        scheduler.kill()

    assert json.loads(line)["logger"] == "celery.beat"
