"""Every case of awkward data, each as a stream of one cluster of real nodes."""

import pytest

from tests.support.hard_data import CASES
from tests.support.nodes import Cluster, in_one_round, settled

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("hard data")]


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("hard")) as cluster:
        nodes = cluster.start_many(max(len(case.bodies) for case in CASES), "--cycle", 0.25)
        for case in CASES:
            path, rejected = f"/v1/streams/{case.name}", 0
            for node, body in zip(nodes, case.bodies, strict=False):
                node.ok("PUT", path, case.definition)
                rejected += node.ok("POST", f"{path}/samples", body)["rejected"]
            assert rejected == case.rejected
        yield nodes


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_answer_is_right_on_every_node(nodes, case):
    path = f"/v1/streams/{case.name}"

    def check(node):
        case.check(
            lambda suffix, **query: node.request("GET", path + suffix, **query).json,
            lambda suffix, body, **query: node.request("POST", path + suffix, body, **query).json,
        )

    settled(nodes, case.count, case.name, timeout_s=120)
    for node in nodes:
        in_one_round(check, [node], members=len(nodes))
