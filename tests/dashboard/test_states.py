"""The page without a token, without data, without a good round, and without its node."""

import pytest
from selenium.webdriver import Keys

from tests.support.nodes import settled, wait_for
from tests.support.ports import free_port
from tests.support.tools import require, run

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("dashboard")]

TOKEN = "a token with ü, long enough"


def test_it_asks_for_the_token_and_then_says_how_to_push(page, cluster, tmp_path):
    require("curl")
    (tmp_path / "api.token").write_text(f"{TOKEN}\n")
    node = cluster.start("--api-token-file", tmp_path / "api.token")
    page.open(node, view="density")
    assert page.text("#link") == "Locked"
    assert not page.texts("#board, #refused")

    page.element("#token").send_keys("wrong", Keys.ENTER)
    page.shows("#refused", "refused")
    page.element("#token").send_keys(TOKEN, Keys.ENTER)
    page.shows("#empty", "No data yet")
    assert "token" not in page.driver.current_url

    run("sh", "-c", page.text("#curl-command"), cwd=tmp_path)
    page.shows("#samples", "3 on this node")
    assert not page.texts("#empty")
    (tmp_path / "readings.csv").write_text("value\n1\n2\n")
    command = page.script("return document.getElementById('push-command').textContent")
    run("sh", "-c", command, cwd=tmp_path)
    page.shows("#samples", "5 on this node")

    page.driver.refresh()
    page.shows("#link", "Live")
    page.element("#forget").click()
    page.shows("#link", "Locked")


def test_a_nodes_own_data_is_not_passed_off_as_the_clusters(page, cluster):
    node = cluster.start("--min-nodes", 2)
    node.push([[1, 2], [2, 1], [4, 4]])
    page.open(node, view="density")
    assert page.text("#estimate .value") == "Local only"
    assert "own data alone" in page.text("#caveat")
    assert page.texts("#samples dd") == ["–", "3 on this node"]
    assert page.texts("#plot .local")
    assert not page.texts("#plot .cluster, #quantiles .cluster")

    peer = cluster.start(seed=node)
    page.shows("#estimate", "Converged")
    assert page.texts("#plot .cluster")
    page.shows("#peers", peer.address)
    first = int(page.text("#round"))
    wait_for(lambda: int(page.text("#round")) > first)

    peer.kill()
    page.shows("#estimate", "Stale")
    assert "no newer round" in page.text("#caveat")
    wait_for(lambda: page.text("#warnings") and page.texts("#warnings li")[0] in node.warnings)


def test_a_round_that_mixed_badly_is_named(page, cluster):
    options = "--round-cycles", 2, "--cycle", 0.5, "--neighbours-only", "--mixing", "gossip"
    chain = [cluster.start(*options)]
    for _ in range(6):  # a chain of four can mix exactly in two cycles
        chain.append(cluster.start(*options, seed=chain[-1]))
    for node in chain:
        node.push([1, 2, 3])
    page.open(chain[3], view="density")

    def is_named():
        for node in chain:
            node.push([2])  # rows at rest would be gathered, and converge
        return "Not converged" in page.text("#estimate, #caveat")

    wait_for(is_named, 60, 0.3)


def test_it_tells_when_the_node_has_gone_and_carries_on_when_one_is_back(page, cluster):
    node = cluster.start("--listen", f"127.0.0.1:{free_port()}")
    node.push([3.3] * 50)
    settled([node], 50)
    page.open(node, view="density")
    assert "bandwidth is at the floor" in page.text("#warnings")

    node.kill()
    page.shows("#trouble", "The node does not answer. What you see is from")
    assert page.text("#link") == "No answer"
    assert page.text("#samples .value") == "50"

    again = cluster.start("--listen", node.address)
    page.shows("#empty", "No data yet")
    assert not page.texts("#trouble, #plot")
    again.define(["a"], min_kernel_weight=5)
    page.shows("#empty", "“default” has no data")
    again.push([1])
    page.shows("#empty", "min_kernel_weight")


def test_a_hub_lists_its_gateways_and_a_gateway_shows_its_calls(page, cluster):
    hub = cluster.start()
    gateway = cluster.start("--sync-interval", 600, "--name", "<i>pump</i>", seed=hub)
    gateway.push([1, 2, 4])
    gateway.ok("POST", "/v1/sync")
    settled([hub], 3)
    gateway.ok("POST", "/v1/sync")
    gateway.push([8, 9])
    page.open(hub, view="density")
    page.shows("#gateways", "<i>pump</i>")
    page.shows("#nodes", "and 1 gateway")
    page.open(gateway)
    page.shows("#nodes", "not counting gateways")
    page.shows("#phase", "rows waiting: 2")
    page.shows("#samples", "5 on this node")
    assert not page.texts("#peers-card, #gateways-card")


def test_gateways_that_are_on_time_put_no_row_of_the_overview_in_doubt(page, cluster):
    hub = cluster.start()
    gateway = cluster.start("--sync-interval", 600, seed=hub)
    gateway.push([1, 2, 4])
    gateway.ok("POST", "/v1/sync")
    settled([hub], 3)
    page.open(hub, last=86_400)
    assert [(row[0], row[2]) for row in page.table("#all-series")] == [("default", "2")]
    assert not page.text("#warnings")


def test_a_warning_about_the_nodes_own_rows_says_so(page, cluster):
    nodes = cluster.start_many(2)
    for node, gaps in zip(nodes, (1, 2), strict=True):
        node.define(["a", "b"], missing="keep")
        node.push([[1, 5], [2, 3], [4, 4]] + [[3, None]] * gaps)
    settled(nodes, 9)
    page.open(nodes[0], view="density")
    page.shows("#warnings", "3 of 9 rows have gaps")
    page.shows("#warnings", "This node: 1 of 4 rows")
    assert page.text("#warnings").count("This node") == 1


def test_an_odd_range_with_an_open_start_includes_its_end(page, cluster):
    """A site's range can end just above a whole number that most of its rows have."""
    page.open(cluster.start())
    finding = {"column": "age", "tags": {}, "label": None, "lower": None, "upper": 15.025}
    node = finding | {"id": "1", "share": 0.8, "others_share": 0.1, "since": 0, "seen_at": 0}
    text = page.script(
        "const { showOddNodes } = await import('./dashboard/incident/odd-nodes.js');"
        "showOddNodes('all-odd', [{ stream: { name: 's' }, node: arguments[0] }], {});"
        "return document.getElementById('all-odd').textContent",
        node,
    )
    assert "80% of its rows have age up to 15," in text
