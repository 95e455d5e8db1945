"""A real Prometheus on a free port, and the queries that tests put to it."""

import re
import subprocess
from contextlib import contextmanager

import yaml

from tests.support.nodes import Rest, wait_for
from tests.support.tools import ROOT, require

DEPLOY = ROOT / "deploy/prometheus"


class Prometheus(Rest):
    def series(self, expression):
        """The labels and the value of each series, now."""
        found = self.get("/api/v1/query", query=expression)["data"]["result"]
        return [(one["metric"], float(one["value"][1])) for one in found]


@contextmanager
def scraping(nodes, folder, **job):
    """The shipped settings and rules, pointed at these nodes and at a quick pace."""
    require("prometheus")
    config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "2s"}
    config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
    targets = [{"targets": [node.address for node in nodes]}]
    config["scrape_configs"][0] |= {"static_configs": targets, **job}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    log_path = folder / "prometheus.log"
    with (
        log_path.open("wb") as log,
        subprocess.Popen(
            [*command, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=log
        ) as process,
    ):
        try:
            listening = wait_for(
                lambda: re.search(r'"Listening on" address=(\S+)', log_path.read_text()), 60
            )
            prometheus = Prometheus(f"http://{listening[1]}")
            wait_for(lambda: prometheus.request("GET", "/-/ready").status == 200)
            yield prometheus
        finally:
            process.kill()
