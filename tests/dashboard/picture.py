"""Make the docs' pictures from real nodes: `python -m tests.dashboard.picture [NAME...]`."""

import io
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Event
from types import SimpleNamespace

import numpy as np
from PIL import Image

from tests.dashboard.browser import chromium
from tests.dashboard.shop import BAD_HOST, BAD_ROUTE, BAD_STREAM, Shop
from tests.support.nodes import Cluster, settled
from tests.support.ports import free_port
from tests.support.tools import ROOT

ROWS = 8000
# Each greenhouse's mean temperature and humidity, and their spreads. The first one is shown.
CLIMATES = [
    (29.5, 63, 2.3, 5.5),
    (12.0, 74, 2.8, 6.0),
    (16.5, 64, 2.8, 6.5),
    (20.5, 54, 2.8, 6.0),
    (27.0, 36, 3.2, 5.5),
    (31.0, 29, 2.8, 4.5),
]
COLUMNS = ["temperature_c", {"name": "humidity_pct", "lower": 0, "upper": 100}]
INCIDENT_S = 240


def density(cluster):
    cluster.name = "greenhouses"
    nodes = cluster.start_many(len(CLIMATES), "--cycle", 0.25, "--name", "north")
    random = np.random.default_rng(1)
    for node, (heat, damp, *spreads) in zip(nodes, CLIMATES, strict=True):
        noise = random.multivariate_normal([0, 0], [[1, -0.5], [-0.5, 1]], ROWS)
        node.define(COLUMNS, "climate")
        node.push(np.clip(noise * spreads + (heat, damp), -50, 100), "climate")
    settled(nodes, ROWS * len(nodes), "climate", timeout_s=90)
    with chromium() as page:
        page.open(nodes[0], size=(1240, 860), sharpness=1.5, view="density")
        page.shows("#estimate", "Converged")
        page.shows("#phase", "in 2 s")
        save(page, "dashboard", 1.5 * 798)


def incident(cluster):
    """It is played in real time, since the nodes must find the odd host by themselves."""
    cluster.name = "shop"
    shop = Shop(cluster, "--cycle", 0.5)
    shop.backfill(3 * 3600)

    onset, is_over = time.monotonic() + 20, Event()

    def play():
        while not is_over.wait(3):
            shop.play(is_failing=time.monotonic() > onset)

    series = {"view": "series", "stream": BAD_STREAM, "where.route": BAD_ROUTE}
    with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
        pool.submit(play)
        stack.callback(is_over.set)
        page = stack.enter_context(chromium())
        time.sleep(max(onset + INCIDENT_S - time.monotonic(), 0))
        for name, height, choice in (("incident", 910, series), ("overview", 600, {})):
            page.open(shop.nodes[1], size=(1240, height), sharpness=1.5, **choice)
            page.shows(".odd-nodes", BAD_HOST)
            save(page, name)


def demo(cluster):
    """The README's picture is of the README's command."""
    port = free_port()
    command = [sys.executable, "-m", "dkde_node", "demo", "--incident", "--port", str(port)]
    with Popen(command, stdout=DEVNULL, stderr=PIPE, text=True) as running:
        try:
            next(line for line in running.stderr if "Ctrl-C" in line)
            with chromium() as page:
                node = SimpleNamespace(url=f"http://127.0.0.1:{port}")
                choice = {"view": "series", "stream": "http.latency", "where.route": BAD_ROUTE}
                page.open(node, size=(1240, 900), sharpness=1.5, **choice)
                page.shows(".odd-nodes", BAD_HOST)
                bottom = "e.closest('section').getBoundingClientRect().bottom"
                save(page, "demo", 1.5 * (page.each("#timeline", bottom)[0] + 12))
        finally:
            running.terminate()


def save(page, name, height=None):
    shot = Image.open(io.BytesIO(page.driver.get_screenshot_as_png())).convert("RGB")
    shot = shot.crop((0, 0, shot.width, height or shot.height))
    small = shot.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(ROOT / f"docs/images/{name}.png", optimize=True)


def main():
    scenes = {"density": density, "incident": incident, "demo": demo}
    for name in sys.argv[1:] or scenes:
        with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
            scenes[name](cluster)


if __name__ == "__main__":
    main()
