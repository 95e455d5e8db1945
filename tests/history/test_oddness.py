"""Who is named, among hosts whose rows are drawn from known distributions."""

import numpy as np
import pytest

from dkde_node._api.answers.odd_nodes import named_in
from dkde_node._density.kernels.grouping import summarise_groups
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.oddness import oddities
from dkde_node._model.definition import Column
from dkde_node._model.oddity import Report
from dkde_node._model.series import key_of

COLUMNS = (Column("ms"),)
MEDIANS = dict(zip("abcdef", (5, 12, 30, 31, 80, 400), strict=True))


def host(rng, rows, spoil=lambda route, ms: ms, rounded=False, version="v1"):
    """Each host serves its own mix of routes."""
    sizes = rng.multinomial(rows, rng.dirichlet(np.full(len(MEDIANS), 3)))
    by_key = {
        key_of(None, [("route", route), ("version", version)]): spoil(
            route, rng.lognormal(np.log(median), 0.6, size)
        )
        for (route, median), size in zip(MEDIANS.items(), sizes, strict=True)
        if size
    }
    values = np.concatenate(list(by_key.values()))[:, None]
    groups = {key: len(own) for key, own in by_key.items()}
    values = values.round() if rounded else values
    return summarise_groups(COLUMNS, values, None, groups, 256, "balanced")


def findings(hosts):
    whole = Summaries.union(hosts).reduced(128, columns=COLUMNS)
    return [oddities(own, whole, COLUMNS) for own in hosts]


@pytest.mark.parametrize("rounded", [False, True])
def test_healthy_hosts_of_unequal_load_are_named_in_under_one_check_of_100(rounded):
    rng, named = np.random.default_rng(int(rounded)), 0
    for _ in range(50):
        loads = 10 ** rng.uniform(1.5, 4.3, 5)
        named += any(findings([host(rng, int(rows), rounded=rounded) for rows in loads]))
    assert named == 0


def test_a_healthy_host_is_not_named_for_its_version():
    rng = np.random.default_rng(4)
    assert not any(findings([host(rng, 20_000, version=v) for v in ("v2", "v1", "v1")]))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_timeouts_name_their_host_and_route_and_nobody_else(version):
    rng = np.random.default_rng(2)

    def timing_out(route, ms):
        return np.where((route == "c") & (rng.random(len(ms)) < 1 / 12), 2000, ms)

    for _ in range(5):
        bad, *healthy = findings(
            [host(rng, 6000, timing_out, version=version), *(host(rng, 6000) for _ in "1234")]
        )
        assert not any(healthy)
        assert bad[0].tag == ("route", "c")
        assert bad[0].share == pytest.approx(1 / 12, abs=0.05)
        assert 100 < bad[0].lower < 2000


@pytest.mark.parametrize(("factor", "is_named"), [(1.03, False), (2, True), (0.3, True)])
def test_a_shift_counts_only_if_it_matters_however_many_rows_prove_it(factor, is_named):
    rng = np.random.default_rng(3)
    hosts = [host(rng, 200_000, lambda _, ms: ms * factor), *(host(rng, 200_000) for _ in "1234")]
    assert bool(findings(hosts)[0]) == is_named


@pytest.mark.parametrize("growth", [1, 4, 30])
def test_of_three_hosts_only_the_slow_one_is_named_though_it_reported_on_fewer_rows(growth):
    """The healthy two have an excess of quick calls. A spell's figures can be from its start."""
    rng = np.random.default_rng(growth)

    def fleet(rows):
        medians = (400, 80, 80)
        drawn = [rng.lognormal(np.log(median), 0.3, (rows, 1)) for median in medians]
        groups = {key_of(None, [("route", "c")]): rows}
        return [summarise_groups(COLUMNS, ms, None, groups, 256, "balanced") for ms in drawn]

    early, late = findings(fleet(300)), findings(fleet(300 * growth))
    assert all(late)
    reports = [
        Report(node, f"web-{node}", "calls", 0, 0, 60, False, tuple(found))
        for node, found in enumerate([early[0], *late[1:]])
    ]
    assert [node.name for node in named_in(reports)] == ["web-0"]
