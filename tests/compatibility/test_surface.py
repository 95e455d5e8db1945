"""All that a release offers is still offered. The release itself is asked what that is.

A fact that starts with "needs" is a demand on the user, and a released subject may gain none.
Any other fact is a promise, and must stay.
"""

import pytest

from tests.compatibility.comparing import TODAY, output_of
from tests.compatibility.rest_surface import metric_facts, route_facts
from tests.support.nodes import Cluster, settled

pytestmark = [
    pytest.mark.processes,
    pytest.mark.tools,
    pytest.mark.xdist_group("surface of releases"),
]


# dc4f761 lists this field, but never sends it: the route takes no `kernels`.
NEVER_SENT = "GET /v1/streams/{stream}/snapshot gives application/json .sparse"
# Compact kernels let a node choose L by the size of its message. `-L 128` means what it did.
NOW_AUTOMATIC = [
    [f"dkde {command} {flag}", "defaults to 128"]
    for command in ("serve", "simulate")
    for flag in ("-L", "--message-kernels")
]
KNOW = "needs its reader to know"
# Only a stream that was defined with it has this word, and the released client is told `auto`.
ASKED_FOR = f"{KNOW} 'adaptive'"
# Likewise for a column without a value, in a stream that was defined to keep gaps.
NO_VALUE_YET = {
    (f"GET /v1/streams/{{stream}} gives application/json .{field} []", f"{KNOW} null")
    for field in ("min", "max", "mean")
}


def breaks(old_facts, new_facts):
    old, new = ({tuple(pair) for pair in facts} for facts in (old_facts, new_facts))
    released = {subject for subject, _ in old}
    lost = [f"{s} no longer {fact}" for s, fact in old - new if not fact.startswith("needs")]
    added = [
        f"{s} now {fact}"
        for s, fact in new - old
        if s in released
        and fact.startswith("needs")
        # A reader of any text can read a certain word.
        and not (fact.startswith(f"{KNOW} '") and (s, f"{KNOW} string") in old)
    ]
    return sorted(lost + added)


def assert_kept(old_facts, new_facts):
    found = breaks(old_facts, new_facts)
    assert not found, "\n".join(found)


def test_a_lost_promise_and_a_new_demand_are_breaks_and_growth_is_not():
    old = [("f", "takes a"), ("f", "needs a")]
    assert breaks(old, [("f", "takes a"), ("f", "takes b"), ("g", "needs c")]) == []
    assert breaks(old, [("f", "needs b")]) == ["f no longer takes a", "f now needs b"]


def test_names_signatures_fields_commands_flags_and_defaults_are_kept(old):
    released, today = (output_of("python_surface", version) for version in (old, TODAY))
    assert released["file"].startswith(f"{old['PYTHONPATH']}/dkde_node")
    assert today["file"].startswith(f"{TODAY['PYTHONPATH']}/dkde_node")
    for example in (
        ["dkde_node.Stream.quantiles", "takes `scope` by name"],
        ["dkde_node.Client.node().estimate.age_s", "exists"],
        ["dkde_node.sklearn.SparseKernelDensity()", "has `method` = 'd-optimal'"],
        ["dkde serve --cycle", "defaults to 0.25"],
        ["dkde serve --data-dir", "reads DKDE_DATA_DIR"],
    ):
        assert example in released["facts"]
    assert_kept([fact for fact in released["facts"] if fact not in NOW_AUTOMATIC], today["facts"])


@pytest.fixture(scope="module")
def nodes(old, tmp_path_factory):
    """A released node and today's, each alone with the same rows."""
    with (
        Cluster(tmp_path_factory.mktemp("old")) as first,
        Cluster(tmp_path_factory.mktemp("today")) as second,
    ):
        options = "--statsd", "127.0.0.1:0", "--cluster", first.name
        nodes = first.launch(*options, env=old), second.launch(*options)
        for node in nodes:
            node.wait_until_listening().push([1, 2, None, 4], labels=["a", "b", "a", "a"])
        for node in nodes:
            settled([node], 3)
        yield nodes


def test_routes_parameters_and_answer_fields_are_kept(nodes):
    released, today = (set(route_facts(node)) for node in nodes)
    assert ("GET /v1/streams/{stream}/grid query size", "defaults to 100") in released
    assert ("GET /v1/peers gives application/json .peers []", "always has age") in released
    today = {pair for pair in today if pair[1] != ASKED_FOR} - NO_VALUE_YET
    assert_kept({pair for pair in released if not pair[0].startswith(NEVER_SENT)}, today)


def test_metrics_and_their_labels_are_kept(nodes):
    released, today = (set(metric_facts(node)) for node in nodes)
    assert ("dkde_gossip_bytes_total", "is a counter") in released
    assert_kept(released, today)
