"""Make the README's picture from six real nodes: `python -m tests.dashboard.picture`."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.dashboard.browser import chromium
from tests.support.nodes import Cluster, settled
from tests.support.tools import ROOT

ROWS = 8000
# Each gateway's mean temperature and humidity, and their spreads. The first one is shown.
CLIMATES = [
    (29.5, 63, 2.3, 5.5),
    (12.0, 74, 2.8, 6.0),
    (16.5, 64, 2.8, 6.5),
    (20.5, 54, 2.8, 6.0),
    (27.0, 36, 3.2, 5.5),
    (31.0, 29, 2.8, 4.5),
]
COLUMNS = ["temperature_c", {"name": "humidity_pct", "lower": 0, "upper": 100}]


def start_fleet(cluster):
    cluster.name = "greenhouses"
    nodes = cluster.start_many(len(CLIMATES), "--cycle", 0.25)
    random = np.random.default_rng(1)
    for node, (heat, damp, *spreads) in zip(nodes, CLIMATES, strict=True):
        noise = random.multivariate_normal([0, 0], [[1, -0.5], [-0.5, 1]], ROWS)
        node.define(COLUMNS, "climate")
        node.push(np.clip(noise * spreads + (heat, damp), -50, 100), "climate")
    settled(nodes, ROWS * len(nodes), "climate", timeout_s=90)
    return nodes


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        nodes = start_fleet(cluster)
        with chromium() as page:
            page.open(nodes[0], size=(1240, 860), sharpness=1.5)
            page.shows("#estimate", "Converged")
            page.shows("#phase", "in 2 s")
            shot = Image.open(io.BytesIO(page.driver.get_screenshot_as_png()))
    small = shot.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(ROOT / "docs/images/dashboard.png", optimize=True)


if __name__ == "__main__":
    main()
