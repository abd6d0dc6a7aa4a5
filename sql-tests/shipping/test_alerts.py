"""Prometheus's own tool on the configuration, the alert rules and a node's metrics."""

import re
import urllib.request
from pathlib import Path

from conftest import BINARY, CHECKOUT, PROMETHEUS, output_of

PROMTOOL = PROMETHEUS / "promtool"
FOLDER = CHECKOUT / "docker/prometheus"
RULES = (FOLDER / "alerts.yml").read_text()


def test_the_configuration_and_rules_are_valid():
    assert "rules found" in output_of(PROMTOOL, "check", "config", FOLDER / "prometheus.yml")


def test_each_alert_fires_when_it_should():
    cases = Path(__file__).with_name("alerts.yml")
    output_of(PROMTOOL, "test", "rules", cases)
    assert set(re.findall(r"alertname: (\w+)", cases.read_text())) == set(re.findall(r"alert: (\w+)", RULES))


def test_the_metrics_are_valid_and_hold_what_the_rules_read(sandbox):
    greeting = sandbox.start(BINARY, "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0").await_text("psql")
    with urllib.request.urlopen(re.search(r"http://\S+", greeting)[0] + "metrics") as page:
        metrics = page.read().decode()
    output_of(PROMTOOL, "check", "metrics", input=metrics)
    read = set(re.findall(r"oribi_\w+", re.sub("summary:.*", "", RULES)))
    assert read <= set(re.findall(r"^\w+", metrics, re.MULTILINE))
