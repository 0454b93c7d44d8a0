"""The alert rules and the dashboard's queries, against a real Prometheus scraping the daemon."""

import contextlib
import json
import math
import re
import subprocess
import urllib.error
import urllib.parse

from servers.base import ROOT, deployed, free_port, program, running, wait_for
from servers.client import send
from servers.mail import HAM, SPAM
from servers.postsift import as_command, http_get
from servers.sink import Sink

DASHBOARD = json.loads(deployed("grafana/postsift.json"))
VARIABLES = {"$__rate_interval": "1m", "$__range": "5m", "$job": "postsift", "$instance": ".+"}


def test_the_rules_fire_and_clear_as_their_tests_say():
    tests = ROOT / "deploy/prometheus/alerts.test.yml"
    subprocess.run([program("promtool"), "test", "rules", tests], check=True)
    assert all(name in tests.read_text() for name in alerts())


def alerts():
    return re.findall(r"alert: (\w+)", deployed("prometheus/alerts.yml"))


def test_every_query_returns_data(stack, folder):
    prometheus, port, sink = program("prometheus"), free_port(), stack.enter_context(Sink())
    flags = ["--smtp=127.0.0.1:0", f"--relay={sink.address}", "--metrics=127.0.0.1:0"]
    daemon = stack.enter_context(as_command(folder, "--workers=2", *flags))
    moves = {"postsift:9785": f"127.0.0.1:{daemon.address('metrics')}", "15s": "1s"}
    (folder / "prometheus.yml").write_text(deployed("docker/prometheus.yml", moves))
    (folder / "alerts.yml").write_text(deployed("prometheus/alerts.yml"))
    command = [prometheus, f"--web.listen-address=127.0.0.1:{port}"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    stack.enter_context(running(command, folder / "log", port, cwd=folder))

    def answers(query):
        for name, value in VARIABLES.items():
            query = query.replace(name, value)
        with contextlib.suppress(urllib.error.HTTPError):  # while it starts
            found = json.loads(http_get(port, f"/api/v1/query?query={urllib.parse.quote(query)}"))
            values = [float(series["value"][1]) for series in found["data"]["result"]]
            return values and all(map(math.isfinite, values))

    wait_for(lambda: answers("postsift_workers"), (folder / "log").read_text)
    for raw in (HAM, SPAM):
        assert send(daemon.address("smtp"), raw).startswith("250")
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        queries.append(f"count by ({label}) ({selector})")
    # The rules' own tests make their series up, so see that each selector finds real ones.
    queries += re.findall(
        r"\b(?:up|postsift_\w+)(?:\{.*?\}|(?=\[))", deployed("prometheus/alerts.yml")
    )
    for query in queries:
        wait_for(lambda query=query: answers(query), lambda query=query: query)
    [group] = json.loads(http_get(port, "/api/v1/rules"))["data"]["groups"]
    assert [rule["name"] for rule in group["rules"]] == alerts()
