#!/usr/bin/env -S python3 -B
"""A real Prometheus passes the rule tests, scrapes two replicas, raises an alert and answers each panel's query."""

import json
from pathlib import Path
from urllib.parse import urlencode

from stage import REPOSITORY, enter, get, passed, run, start, wait_for

enter("prometheus", "promtool")
dashboards = REPOSITORY / "dashboards"
passed(run("prometheus", "--version").splitlines()[0])
run("promtool", "test", "rules", dashboards / "alerts.test.yml")
passed("the rule tests")

Path("alerts.yml").symlink_to(dashboards / "alerts.yml")
config = (REPOSITORY / "deploy/compose/prometheus.yml").read_text()
for stack, here in [("loopctl:8080", "127.0.0.1:8080"), ("collector:8889", "127.0.0.1:8889"), ("15s", "1s")]:
    config = config.replace(stack, here)
Path("prometheus.yml").write_text(config)
start("prometheus", "--config.file=prometheus.yml", "--web.listen-address=127.0.0.1:9090", "--storage.tsdb.path=data")

# One job reports its usage and then backs off for an hour. The other overruns.
Path("jobs").mkdir()
result = {"type": "result", "is_error": True, "total_cost_usd": 0.5, "usage": {"input_tokens": 9, "output_tokens": 3}}
Path("mock").write_text(f"#!/bin/sh\necho '{json.dumps(result)}'; exit 1\n")
Path("mock").chmod(0o755)
Path("jobs/waiting.toml").write_text(f"""
    stop = {{ glob = "*.md", at_least = 3 }}
    agent = {{ cli = "claude", program = "{Path("mock").resolve()}", prompt = "Write.", account = "team" }}
    limits = {{ max_cost = 5, max_account_cost_per_day = 10 }}
    backoff.steps = ["1h"]
""")
Path("jobs/overrun.toml").write_text('stop.glob = "DONE"\nagent.command = "true"\nlimits.max_iterations = 1\n')
start("loopctl", "serve", "jobs", "--listen=8080")
start("loopctl", "serve", "jobs", "--listen=8889")


def api(path, **arguments):
    return json.loads(get(f"http://127.0.0.1:9090/api/v1/{path}?{urlencode(arguments)}"))["data"]


def answer(query):
    return wait_for(query, lambda: api("query", query=query)["result"])


answer("count(loopctl_job_wait_seconds > 0) == 2")
run("promtool", "check", "metrics", input=get("http://127.0.0.1:8080/metrics"))
passed("both replicas are scraped, and promtool finds no fault in /metrics")

answer('ALERTS{alertname="LoopctlOverrun", alertstate="firing", loopctl_job="overrun"}')
assert all(rule["health"] == "ok" for group in api("rules")["groups"] for rule in group["rules"])
passed("LoopctlOverrun fires")

panels = [panel for file in dashboards.glob("*.json") for panel in json.loads(file.read_text())["panels"]]
queries = [target["expr"] for panel in panels for target in panel["targets"] if "expr" in target]
for query in queries:
    answer(query.replace("$job", "waiting").replace("$__range", "6h"))
passed(f"all {len(queries)} PromQL queries of the dashboards give data")
