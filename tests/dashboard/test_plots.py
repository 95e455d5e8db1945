"""What the page draws, read back through its own axes and compared with the rows."""

import re

import numpy as np
import pytest
from scipy import stats
from selenium.webdriver import ActionChains

from tests.dashboard.browser import PHONE
from tests.support.nodes import Cluster, settled, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("dashboard")]

ROWS = 3000
COLUMNS = ["load", {"name": "rtt", "scale": "log"}, {"name": "heading", "period": 360}]
MARKUP = ['<img src=x onerror="document.title=1">', "a,b & \"c\" 'd' #=%20", " </select> "]


def rows_around(load, rtt, seed):
    noise = np.random.default_rng(seed).normal(size=(ROWS, 3))
    return np.column_stack([load + noise[:, 0], rtt * np.exp(noise[:, 1] / 2), 20 * noise[:, 2]])


OURS, THEIRS = rows_around(10, 20, seed=1), rows_around(20, 400, seed=2)
POOLED = np.concatenate([OURS, THEIRS])


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """A node that keeps one good estimate, since its only peer has gone."""
    with Cluster(tmp_path_factory.mktemp("plots")) as cluster:
        first, second = nodes = cluster.start_many(2, "--min-nodes", 2)
        for node, rows, label in ((first, OURS, "near"), (second, THEIRS, "far")):
            node.define(COLUMNS)
            node.push(rows, labels=[label] * ROWS)
        first.push(OURS[:9], "markup", columns=MARKUP, labels=MARKUP * 3)
        second.push(1.7e12 + np.arange(10), "stamps")

        def keeps_a_good_round():
            second.thaw()
            assert settled(nodes, 10, "stamps", timeout_s=90)[0]["imbalance"] < 0.01
            second.freeze()
            last = first.get("/v1/node")["round"] + 1
            wait_for(lambda: first.get("/v1/node")["round"] > last)
            return first.query()["imbalance"] < 0.01

        wait_for(keeps_a_good_round, 120)
        second.kill()
        yield first


def to_float(text):
    return float(text.replace(",", ""))


def axis(page, name, place=lambda value: value, plot="#plot"):
    """The line from pixels to places that the axis's numbers give."""
    ticks = page.each(
        f"{plot} .{name}-tick:not(.rate)", f"[e.getAttribute('{name}'), e.textContent]"
    )
    pixels, places = zip(*((float(at), place(to_float(text))) for at, text in ticks), strict=True)
    line = np.polynomial.Polynomial.fit(pixels, places, 1)
    assert line(np.array(pixels)) == pytest.approx(places, abs=1e-6)
    return line


def drawn_curve(page, scope, place=lambda value: value):
    (path,) = page.each(f".hill.{scope} .line", "e.getAttribute('d')")
    across, up = np.array(re.findall(r"([-\d.]+) ([-\d.]+)", path), dtype=float).T
    return axis(page, "x", place)(across), axis(page, "y")(up)


def distance(places, heights, truth):
    return np.trapezoid(np.abs(heights - truth(places)), places)


def test_the_curves_are_the_clusters_density_and_this_nodes(page, ours):
    page.open(ours, x="load", y="")
    assert distance(*drawn_curve(page, "local"), stats.norm(10).pdf) < 0.1
    spread = np.hypot(1, ours.query()["bandwidth"][0])
    near, far = stats.norm(10, spread).pdf, stats.norm(20, spread).pdf
    assert distance(*drawn_curve(page, "cluster"), lambda x: (near(x) + far(x)) / 2) < 0.1
    assert page.texts("#legend span") == ["Cluster", "This node"]


def test_on_a_log_axis_equal_areas_hold_equal_shares(page, ours):
    page.open(ours, x="rtt", y="")
    spread = np.hypot(0.5, ours.query()["bandwidth"][1]) / np.log(10)
    near, far = (stats.norm(np.log10(middle), spread).pdf for middle in (20, 400))
    curve = drawn_curve(page, "cluster", np.log10)
    assert distance(*curve, lambda x: (near(x) + far(x)) / 2) < 0.1


def test_a_periodic_curve_spans_the_circle_and_its_ends_meet(page, ours):
    page.open(ours, x="heading", y="")
    places, heights = drawn_curve(page, "cluster")
    assert places[[0, -1]] == pytest.approx([0, 360], abs=0.1)
    assert heights[0] == heights[-1] == pytest.approx(stats.norm(0, 20).pdf(0), rel=0.1)
    assert {"0", "90", "180", "360"} <= set(page.texts(".x-tick"))


@pytest.mark.parametrize(("scope", "rows"), [("cluster", POOLED), ("local", OURS)])
def test_each_region_of_the_heat_map_holds_its_share_of_the_rows(page, ours, scope, rows):
    page.open(ours, x="load", y="rtt")
    lines = axis(page, "x").convert(), axis(page, "y", np.log).convert()
    places = rows[::5, 0], np.log(rows[::5, 1])
    pixels = [(at - line.coef[0]) / line.coef[1] for at, line in zip(places, lines, strict=True)]
    inside = f"{np.transpose(pixels).tolist()}.filter(p => e.isPointInFill(new DOMPoint(...p)))"
    regions = page.each(f".{scope}[data-share]", f"[+e.dataset.share, {inside}.length]")
    assert len(regions) >= 2
    for share, held in regions:
        assert held / len(pixels[0]) == pytest.approx(share, abs=0.08)


def test_the_pointer_reads_off_the_value_under_it(page, ours):
    page.open(ours, x="load", y="")
    box = page.element("#plot")
    ActionChains(page.driver, duration=0).move_to_element(box).perform()
    name, value = wait_for(lambda: page.text("#readout")).split()
    assert name == "load"
    assert float(value) == pytest.approx(axis(page, "x")(box.rect["width"] / 2), abs=0.1)


def test_the_tables_give_counts_and_quantiles(page, ours):
    page.open(ours, x="rtt", y="", label="far", stream="default")
    assert page.texts("#quantiles thead th") == ["rtt", "Cluster"]
    assert page.texts("#samples dd") == ["3,000", "none on this node"]

    page.choose("label", 0)
    page.shows("#samples", "3,000 on this node")
    cells = np.reshape(list(map(to_float, page.texts("#quantiles td"))), (-1, 2))
    assert page.texts("#quantiles tbody th") == ["min", "p50", "p90", "p99", "p99.9", "max"]
    for shown, rows in zip(cells.T, (POOLED, OURS), strict=True):
        exact = np.quantile(rows[:, 1], [0, 0.9, 0.99, 1])
        assert shown[[0, 2, 3, 5]] == pytest.approx(exact, rel=0.05)
    assert page.text("#samples .value") == "6,000"
    assert page.text("#nodes .value") == "2"


def test_large_values_that_lie_close_together_keep_their_digits(page, ours):
    page.open(ours, stream="stamps")
    cells = list(map(to_float, page.texts("#quantiles td")))
    assert (cells[0], cells[-1]) == (1.7e12, 1.7e12 + 9)
    ticks = page.texts(".x-tick")
    assert len(set(ticks)) == len(ticks) > 2


def test_names_and_labels_that_hold_markup_stay_text_and_can_be_chosen(page, ours):
    page.open(ours, view="density")
    page.choose("stream", 1)
    wait_for(lambda: page.texts("#x option") == MARKUP)
    labels = sorted(text.strip() for text in MARKUP)  # a label loses the spaces around it
    assert page.texts("#label option") == ["all rows", *labels]
    for position in (1, 2, 3):
        page.choose("label", position)
        page.driver.refresh()  # the address holds the choice
        page.shows("#samples", "3 on this node")
        assert page.each("#label", "e.value") == [labels[position - 1]]
    assert page.texts("#quantiles thead th:first-child") == MARKUP[:2]
    assert page.script("return document.querySelectorAll('main img').length") == 0


@pytest.mark.parametrize("stream", ["default", "markup", "stamps"])
def test_it_fits_a_phone_and_follows_dark_mode(page, ours, stream):
    page.open(ours, size=PHONE, theme="dark", stream=stream)
    assert page.script("return document.documentElement.scrollWidth") == PHONE[0]
    spans = page.each(".x-tick", "e.getBoundingClientRect().toJSON()")
    edges = [0, *(span[side] for span in spans for side in ("left", "right")), PHONE[0]]
    assert spans
    assert edges == sorted(edges)
    background, text = page.script(
        "const style = getComputedStyle(document.body); return [style.backgroundColor, style.color]"
    )
    assert max(map(int, re.findall(r"\d+", background))) < 40
    assert min(map(int, re.findall(r"\d+", text))) > 200


def test_the_page_loads_nothing_from_elsewhere_and_may_not(page, ours):
    page.open(ours)
    loaded = page.script("return performance.getEntriesByType('resource').map(e => e.name)")
    assert loaded
    assert all(url.startswith(f"{ours.url}/") for url in loaded)
    policy = ours.request("GET", "/").headers["Content-Security-Policy"]
    assert set(re.findall("'.*?'", policy)) == {"'none'", "'self'", "'script'"}
    assert "default-src 'none'" in policy
