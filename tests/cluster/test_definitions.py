"""Definitions spread by gossip, and different ones never mix."""

import pytest

from tests.support.nodes import Cluster, in_one_round, settled, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("definitions")]

LOG = {"name": "ms", "scale": "log"}


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("pair")) as cluster:
        nodes = cluster.start_many(2)
        wait_for(lambda: all(node.get("/v1/peers")["peers"] for node in nodes))
        yield nodes


def test_rows_pushed_right_after_a_definition_on_another_node_come_under_it(pair):
    first, second = pair
    first.define([LOG], "raced", window_s=600)
    second.push([10, 1000], "raced")
    first.push([100], "raced")
    for summary in settled(pair, 3, "raced"):
        assert summary["definition"] == {"columns": [LOG], "window_s": 600}

    def check(node):
        assert node.query("/quantiles", "raced", q=0.5)["values"] == pytest.approx([100])

    in_one_round(check, [first], members=2)


def test_a_change_of_the_other_fields_spreads(pair):
    first, second = pair
    first.define(["x"], "changing")
    second.push([1, 2], "changing")
    first.define(["x"], "changing", bandwidth=7)
    wait_for(lambda: second.query("", "changing")["bandwidth"] == [7])


def test_two_definitions_of_one_name_do_not_mix_lose_nothing_and_both_warn(pair):
    first, second = pair
    first.define(["a"], "contested")
    second.define(["a", "b"], "contested")
    first.push([1, 2, 3], "contested")
    second.push([[10, 20]], "contested")
    assert settled([first], 3, "contested", members=2)[0]["max"] == [3]
    assert settled([second], 1, "contested", members=2)[0]["max"] == [10, 20]
    for node in pair:
        wait_for(lambda node=node: "'contested' has conflicting definitions" in node.warnings)
        wait_for(
            lambda node=node: "conflicting" in str(node.query("", "contested")["warnings"][:1])
        )
    second.ok("DELETE", "/v1/streams/contested")
    settled(pair, 3, "contested")
    wait_for(lambda: "contested" not in first.warnings)


@pytest.mark.slow
def test_a_joiners_file_and_first_rows_adopt_the_clusters_definitions(cluster, tmp_path):
    seed = cluster.start()
    seed.define([LOG, "load"], min_kernel_weight=2)
    seed.define([LOG], "pushed")
    (tmp_path / "rows.csv").write_text("LOAD,id,MS\n5,1,10\n6,2,0\n7,3,100\n")
    joiner = cluster.start("--load", tmp_path / "rows.csv", seed=seed)
    assert joiner.push([0, 1], "pushed")["reasons"] == {"out_of_bounds": 1}
    for summary in settled([seed, joiner], 2):
        assert (summary["columns"], summary["kernels"]) == ([LOG, {"name": "load"}], 1)
    assert "conflicting" not in seed.log + joiner.log
