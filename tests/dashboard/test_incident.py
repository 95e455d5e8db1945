"""The overview and the view of a series, on three nodes whose rows numpy has too."""

import re
import time
from types import SimpleNamespace

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

from tests.dashboard.browser import PHONE
from tests.dashboard.test_plots import axis, to_float
from tests.support.incident import TIMEOUT_MS, holding
from tests.support.nodes import Cluster, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("dashboard")]

BAD_HOST = "<img src=x> web-3"
MARKUP = '<img src=x onerror="document.title=1"> a,b&c=#%20'
MEDIANS_MS = {"/home": 12.0, "/cart": 30.0, "/checkout": 80.0, MARKUP: 45.0}
CHECKOUT = {"view": "series", "stream": "api", "where.route": "/checkout"}
ROWS = 24_000  # of each node, over 40 minutes


def push_calls(node, rng, end, onset):
    times, routes = rng.uniform(end - 2400, end, ROWS), rng.choice(list(MEDIANS_MS), ROWS)
    values = rng.lognormal(np.log([MEDIANS_MS[route] for route in routes]), 0.4)
    values[(routes == "/checkout") & (times >= onset) & (rng.random(ROWS) < 1 / 12)] = TIMEOUT_MS
    node.push(values, "api", tags={"route": routes.tolist()}, times=times.tolist())
    return times, routes, values


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """The last host's checkout has timed out since `onset`, which is 10 or 11 minutes ago."""
    rng = np.random.default_rng(0)
    with Cluster(tmp_path_factory.mktemp("incident")) as cluster:
        first = cluster.start("--name", "web-1")
        others = [cluster.launch("--name", name, seed=first) for name in ("web-2", BAD_HOST)]
        nodes = [first, *(node.wait_until_listening() for node in others)]
        end = time.time()
        onset = end // 60 * 60 - 600
        for node in nodes:
            node.define(["ms"], "api", tags=["route"], window_s=3600, history_s=86_400)
        onsets = (np.inf, np.inf, onset)
        rows = [push_calls(node, rng, end, own) for node, own in zip(nodes, onsets, strict=True)]

        first.define(["ms"], "jobs", tags=["job", "version"], history_s=86_400)
        for job, version, age_s, count, median in (
            ("rare", "v1", 300, 8, 10),
            ("rare", "v1", -300, 8, 5000),
            ("mail", "v1", 300, 500, 10),
            ("mail", "v2", -300, 500, 30),
            ("other", "other", 300, 5, 10),
        ):
            tags, values = (
                {"job": job, "version": version},
                rng.lognormal(np.log(median), 0.3, count),
            )
            first.push(values, "jobs", tags=tags, times=onset - age_s)
        first.push(np.arange(101.0), "plain")
        first.define(["celsius"], "rooms", tags=["floor"])
        first.push(np.arange(-50.0, 51), "rooms", tags={"floor": ["top"] * 30 + [None] * 71})

        for stream, count in (("api", 3 * ROWS), ("jobs", 1021), ("plain", 101), ("rooms", 101)):
            holding([first], count, stream)
        wait_for(lambda: first.query("/odd-nodes", "api")["odd_nodes"], 120)
        times, routes, values = map(np.concatenate, zip(*rows, strict=True))

        def between(start, end, route=None):
            return values[(start <= times) & (times < end) & ((routes == route) | (route is None))]

        incident = {"from": int(onset), "to": int(onset) + 540}
        yield SimpleNamespace(node=first, onset=onset, between=between, incident=incident)


def listed(page):
    """On a starved machine any row may be in doubt for a round."""
    return [[name.removesuffix(" in doubt"), *cells] for name, *cells in page.table("#all-series")]


def figures(page):
    return {name: cells for name, *cells in page.table("#figures")}


def shows_rows(page, *counts):
    def found():
        assert figures(page).get("rows", [])[: len(counts)] == [f"{count:,}" for count in counts]
        return True

    wait_for(found, 60)
    page.ready()


def time_axis(page, near):
    """From pixels to Unix seconds, by the marks of the timeline. The browser's zone is UTC."""
    ticks = page.each("#timeline .x-tick", "[+e.getAttribute('x'), e.textContent]")
    marks = [(at, *map(int, text.split(":"))) for at, text in ticks if ":" in text]
    seconds = np.array([3600 * hour + 60 * minute for _, hour, minute in marks])
    times = near + (seconds - near + 43_200) % 86_400 - 43_200
    return np.polynomial.Polynomial.fit([mark[0] for mark in marks], times, 1)


def test_it_opens_on_every_series_and_names_the_odd_host(page, fleet):
    page.open(fleet.node, last=900)
    rows = listed(page)
    assert rows[0][0] == f"api /checkout {BAD_HOST}"
    assert {"plain", "rooms top", "rooms no floor", f"api {MARKUP}"} <= {row[0] for row in rows}
    (line,) = page.texts("#all-odd li")
    assert line.startswith(f"{BAD_HOST} is odd in api /checkout: ")
    since = fleet.node.query("/odd-nodes", "api", last=900)["odd_nodes"][0]["since"]
    assert time.strftime("%H:%M:%S", time.gmtime(since)) in line
    assert page.script("return document.querySelectorAll('main img').length") == 0
    assert page.open(fleet.node).texts("#views [aria-current]") == ["Overview"]


def test_the_overview_gives_numpys_figures_with_the_worst_first_and_noise_below(page, fleet):
    page.open(fleet.node, **fleet.incident)
    rows = {name.removesuffix(f" {BAD_HOST}"): cells for name, *cells in listed(page)}
    assert list(rows)[:3] == ["api /checkout", "jobs mail v2", "jobs mail v1"]
    assert re.fullmatch(r"p50 ×[23]\S* against version v1", rows["jobs mail v2"][3])
    assert rows["jobs mail v1"][3] == "stopped"
    assert rows["jobs rare v1"][3] == "few rows"
    assert rows["plain"][:4] == ["101 rows", "50", "99", "no history"]
    for route in MEDIANS_MS:
        own = fleet.between(*fleet.incident.values(), route)
        rate, *quantiles = rows[f"api {route}"][:3]
        assert to_float(rate.removesuffix("/s")) == pytest.approx(len(own) / 540, rel=0.02)
        assert list(map(to_float, quantiles)) == pytest.approx(np.quantile(own, [0.5, 0.99]), 0.03)
    earlier = np.quantile(fleet.between(fleet.onset - 540, fleet.onset, "/checkout"), 0.99)
    factor = to_float(rows["api /checkout"][3].removeprefix("p99 ×"))
    assert factor == pytest.approx(TIMEOUT_MS / earlier, rel=0.08)
    assert len(page.texts("#all-series .rise")) == 2
    assert "count under the tags 'other'" in page.text("#warnings")
    assert "jobs mail v2 in doubt" in [row[0] for row in page.table("#all-series")]


def test_chance_is_seldom_called_a_change_and_rare_timeouts_are(page, fleet):
    page.open(fleet.node, stream="plain")
    module = "const change = await import('./dashboard/incident/change.js');"
    levels = page.script(f"{module} return change.LEVELS")
    rng = np.random.default_rng(1)

    def side(rows, failing=0.0):
        values = np.where(rng.random(rows) < failing, 1e4, rng.lognormal(3, 1, rows))
        return {"count": rows, "values": np.quantile(values, levels).tolist()}

    def share_called(pairs):
        judge = "return arguments[0].map(pair => change.changeOf(...pair).isSure)"
        return np.mean(page.script(f"{module} {judge}", pairs))

    sizes = [3, 10, 30, 100, 300, 1000, 5000] * 150
    assert share_called([(side(rows), side(rows)) for rows in sizes]) < 0.003
    assert share_called([(side(3000, 1 / 60), side(3000)) for _ in range(100)]) > 0.95


@pytest.mark.parametrize(
    ("earlier_rows", "versus"), [(200, "version v1"), (1800, None)], ids=["young", "settled"]
)
def test_a_bad_version_stays_on_top_once_it_is_in_both_spans(page, fleet, earlier_rows, versus):
    page.open(fleet.node, stream="plain")
    levels = page.script("return (await import('./dashboard/incident/change.js')).LEVELS")
    rng = np.random.default_rng(2)

    def group(version, rows, failing):
        values = np.where(rng.random(rows) < failing, TIMEOUT_MS, rng.lognormal(4.4, 0.4, rows))
        tags = {"route": "/pay", "version": version}
        return {"tags": tags, "count": rows, "values": np.quantile(values, levels).tolist()}

    def span(bad_rows):
        healthy = group("v1", 6000, 0)
        others = [healthy | {"tags": {"route": route, "version": "v1"}} for route in ("/a", "/b")]
        return {"start": 0, "end": 300, "groups": [healthy, *others, group("v2", bad_rows, 0.08)]}

    finding = {"tags": {"route": "/pay"}, "label": None, "column": "ms", "distance": 0.2}
    odd = finding | {"name": "web-4", "findings": [finding | {"lower": 280, "upper": None}]}
    worst, *rest = page.script(
        "const { rowsOf, worstFirst } = await import('./dashboard/incident/rows.js');"
        "return rowsOf(arguments[0], {}, { name: 'ms' }, arguments[1]).toSorted(worstFirst)",
        {"now": span(1800), "before": span(earlier_rows)},
        [odd],
    )
    assert worst["tags"] == {"route": "/pay", "version": "v2"}
    assert (worst["hosts"], worst["versus"]) == (["web-4"], versus)
    assert not any(row["change"]["isSure"] for row in rest)


def test_a_filter_an_order_and_a_row_have_links_and_back_and_forward_work(page, fleet):
    def names():
        return [row[0] for row in listed(page)]

    page.open(fleet.node, last=900)
    page.element("#find").send_keys("API /c")
    wait_for(lambda: names() == [f"api /checkout {BAD_HOST}", "api /cart"])
    page.click("#all-series thead .name a")
    wait_for(lambda: names()[0] == "api /cart")
    page.click("#all-series tbody a")
    page.shows("#chips", "route = /cart")
    page.shows("#own-odd", f"{BAD_HOST} is odd elsewhere")
    page.click("#own-odd a")
    page.shows("#own-odd", f"{BAD_HOST} is odd in api /checkout")
    assert page.choice == CHECKOUT | {"last": "900", "x": "ms"}

    page.driver.back()
    page.driver.back()
    wait_for(lambda: len(names()) == 2)
    assert page.each("#find", "e.value") == ["API /c"]
    page.driver.forward()
    page.shows("#chips", "route = /cart")


def test_the_heat_map_and_its_lines_put_the_timeouts_at_their_time_and_value(page, fleet):
    page.open(fleet.node, **CHECKOUT, range=1800)
    when, value = time_axis(page, fleet.onset), axis(page, "y", np.log, "#timeline")
    cells = re.findall(r"M([\d.]+) ([\d.]+)H([\d.]+)V([\d.]+)", page_paths(page, ".cells"))
    left, low, right, high = np.array(cells, dtype=float).T
    is_slow = np.exp(value(low)) > 1000
    assert when(left[is_slow].min()) == pytest.approx(fleet.onset, abs=2)
    assert (np.exp(value(low[is_slow])) <= 1.01 * TIMEOUT_MS).all()
    assert (np.exp(value(high[is_slow])) >= 0.99 * TIMEOUT_MS).all()
    assert len(set(np.round(when(right) - when(left), -1))) > 1  # old steps are wider

    points = re.findall(r"([\d.]+) ([\d.]+)", page_paths(page, ".p50 .trace"))
    steps = np.array(points, dtype=float).reshape(-1, 4)[:-2]
    assert len(steps) > 20
    for start, height, end, _ in steps:
        own = fleet.between(*np.round(when(np.array([start, end])), -1), "/checkout")
        assert np.exp(value(height)) == pytest.approx(np.median(own), rel=0.03)
    assert page.texts("#timeline .onset") == [f"{BAD_HOST} found odd"]


def page_paths(page, selector):
    return "".join(page.each(f"#timeline {selector}", "e.getAttribute('d')"))


def test_a_dragged_span_is_laid_over_the_one_before(page, fleet):
    page.open(fleet.node, **CHECKOUT, range=1800)
    box, line = page.element("#timeline"), time_axis(page, fleet.onset).convert()
    start, end = fleet.onset - 360, fleet.onset - 120
    left, right = (
        round((at - line.coef[0]) / line.coef[1] - box.rect["width"] / 2)
        for at in (start + 30, end - 30)
    )
    drag = ActionChains(page.driver, duration=0).move_to_element_with_offset(box, right, 0)
    drag.click_and_hold().move_to_element_with_offset(box, left, 0).release().perform()
    wait_for(lambda: "from" in page.choice)
    assert (float(page.choice["from"]), float(page.choice["to"])) == (start, end)
    spans = (start, end), (start - 240, start)
    shows_rows(page, *(len(fleet.between(*span, "/checkout")) for span in spans))


def test_the_keyboard_picks_a_span_and_drops_it(page, fleet):
    until = int(fleet.onset) - 60
    page.open(fleet.node, **CHECKOUT, range=900, until=until)
    box = page.element("#timeline")
    box.send_keys(Keys.END, Keys.LEFT)
    page.shows(
        "#timeline-readout", f"{len(fleet.between(until - 120, until - 60, '/checkout'))} rows"
    )
    box.send_keys(Keys.SHIFT, Keys.LEFT, Keys.LEFT, Keys.NULL, Keys.ENTER)
    shows_rows(page, len(fleet.between(until - 240, until - 60, "/checkout")))
    box.send_keys(Keys.ESCAPE)
    wait_for(lambda: "from" not in page.choice)


def test_a_link_shows_its_span_later_and_on_a_wrong_clock(page, fleet):
    wrong = {"source": "{ const now = Date.now; Date.now = () => now() + 7_654_321 }"}
    added = page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", wrong)
    try:
        start, end = int(fleet.onset) - 1200, int(fleet.onset) - 1080
        page.open(fleet.node, **CHECKOUT, **{"from": start, "to": end}, range=900, against=300)
    finally:
        page.driver.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", added)
    spans = (start, end), (start - 300, end - 300)
    shows_rows(page, *(len(fleet.between(*span, "/checkout")) for span in spans))
    ((left, width),) = page.each(".band.picked rect", "[e.x.baseVal.value, e.width.baseVal.value]")
    drawn = time_axis(page, start)(np.array([left, left + width]))
    assert drawn == pytest.approx([start, end], abs=1)


def test_a_split_ranks_a_tags_values_and_leads_to_each(page, fleet):
    page.open(fleet.node, view="series", stream="api", **fleet.incident)
    groups = page.table("#groups")
    assert groups[0][0].startswith("/checkout")
    assert len(groups) == len(MEDIANS_MS)
    own = fleet.between(*fleet.incident.values())
    assert to_float(figures(page)["p90"][0]) == pytest.approx(np.quantile(own, 0.9), rel=0.02)

    page.click("#groups tbody a[href*=img]")
    shows_rows(page, len(fleet.between(*fleet.incident.values(), MARKUP)))
    assert page.texts("#chips a") == [f"route = {MARKUP} ×"]
    page.click("#views a:last-child")
    page.shows("#samples .value", f"{len(fleet.between(0, np.inf, MARKUP)):,}")
    assert page.script("return document.querySelectorAll('main img').length") == 0


def test_an_odd_host_offers_a_span_from_before_its_trouble(page, fleet):
    since = fleet.node.query("/odd-nodes", "api")["odd_nodes"][0]["since"]
    wait_for(lambda: time.time() > since + 6)
    page.open(fleet.node, **CHECKOUT, last=900, against=1).click("#own-odd small a")
    wait_for(lambda: page.choice["against"] != "1")
    assert time.time() - float(page.choice["against"]) < since


def test_a_stream_without_history_is_split_but_has_no_timeline(page, fleet):
    page.open(fleet.node, find="no-such")
    assert page.text("#more") == "No series matches the filter."
    page.open(fleet.node, find="plain").click("#all-series tbody a")
    page.shows("#samples", "101 on this node")

    page.open(fleet.node, view="series", stream="rooms")
    assert "keeps no history" in page.text("#series-note")
    assert not page.texts("#timeline, #last")
    assert [row[:2] for row in page.table("#groups")] == [
        ["no floor", "71 rows"],
        ["top", "30 rows"],
    ]
    page.click("#groups tbody a")
    shows_rows(page, 71)


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"stream": "gone"}, "no stream “gone”"),
        ({"last": "soon"}, "“last” is not a usable number"),
        ({"from": 2e9, "to": 1e9}, "not a span of time"),
        ({"from": 1e9, "to": 1e9 + 60}, "No rows match"),
        ({"where.rout": "/cart"}, "names the tag 'rout'"),
    ],
)
def test_a_link_that_cannot_be_followed_says_why(page, fleet, choice, words):
    page.open(fleet.node, **{"view": "series", "stream": "api"} | choice)
    assert words in page.text("#warnings, #series-note")


@pytest.mark.parametrize("choice", [{}, {"view": "series", "stream": "api"}])
def test_both_views_fit_a_phone(page, fleet, choice):
    page.open(fleet.node, size=PHONE, **choice, last=900)
    assert page.texts(".series tbody tr")
    assert page.script("return document.documentElement.scrollWidth") == PHONE[0]


def test_figures_that_are_not_the_clusters_are_marked_in_both_views(page, cluster):
    node = cluster.start("--min-nodes", 2)
    node.push([1, 2, 3], "plain")
    node.define(["ms"], "kept", history_s=3600)
    page.open(node)
    assert "plain: no finished round holds these rows yet" in page.text("#warnings")
    assert "kept: not converged" in page.text("#warnings")
    assert [row[0] for row in page.table("#all-series")] == ["plain in doubt", "kept in doubt"]
    page.open(node, view="series", stream="kept")
    assert "kept: not converged" in page.text("#warnings")
