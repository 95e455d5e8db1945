"""A few kernels describe headings about north as well as headings about south."""

import uuid

import numpy as np
import pytest
from scipy import stats

from dkde_node import Client, Column, Snapshot
from tests.support.nodes import settled

pytestmark = pytest.mark.processes

HEADING = Column("heading", period=360)
RNG = np.random.default_rng(0)
OFFSETS = RNG.normal(0, 15, 4000)
SPEEDS = 10 + OFFSETS / 15 + RNG.normal(0, 0.3, len(OFFSETS))


@pytest.fixture
def filled(node):
    with Client(node.url) as client:

        def fill(rows, columns=(HEADING,), labels=None, **fields):
            stream = client.stream(uuid.uuid4().hex[:8])
            stream.define(list(columns), **fields)
            stream.push(rows, labels=labels)
            return stream.snapshot(scope="local")

        yield fill


def from_north(headings):
    return (np.asarray(headings) + 180) % 360 - 180


def cdf_error(stream, headings, start=0, **options):
    """The largest error in the share of an arc that begins at `start`."""
    lengths = np.arange(0.5, 360)
    levels = stream.cdf((start + lengths) % 360, **options) - stream.cdf(start, **options)
    levels += start + lengths > 360
    return np.abs(levels - ((headings[:, None] - start) % 360 <= lengths).mean(axis=0)).max()


@pytest.mark.parametrize("centre", [0, 350, 20])
def test_one_kernel_has_the_headings_mean_and_spread(filled, centre):
    stream, at = filled(centre + OFFSETS), np.arange(-30.0, 31, 5)
    assert stream.pdf(centre + at, kernels=1) == pytest.approx(stats.norm.pdf(at, 0, 15), abs=0.002)
    assert cdf_error(stream, centre + OFFSETS, kernels=1) < 0.025
    model = stream.mixture(kernels=1)
    assert from_north(model.means[0, 0] - centre) == pytest.approx(OFFSETS.mean(), abs=1)
    assert np.sqrt(model.covariances[0, 0, 0]) == pytest.approx(15, abs=1)


@pytest.mark.parametrize("kernels", [1, 2, 3, 8])
def test_a_few_kernels_answer_as_they_do_half_a_turn_away(filled, kernels):
    """Which kernels merge depends a little on where 0 is, so errors are compared, not answers."""
    offsets, few, at = OFFSETS[:250], {"kernels": kernels}, np.arange(-30.0, 31, 5)
    north, south = filled(offsets), filled(180 + offsets)
    for ask, margin in ((Snapshot.pdf, 0.001), (Snapshot.score, 0.05)):
        allowed = np.abs(ask(south, 180 + at, **few) - ask(south, 180 + at)).max() + margin
        assert ask(north, at, **few) == pytest.approx(ask(north, at), abs=allowed)
    assert from_north(north.summary(**few).mean) == pytest.approx([offsets.mean()], abs=0.2)
    for smooth in (False, True):
        options = few | {"smooth": smooth}
        allowed = cdf_error(south, 180 + offsets, 180, **options) + 0.02
        assert cdf_error(north, offsets, **options) < allowed
        levels = np.array([0.1, 0.3, 0.7, 0.9])
        reached = (offsets[:, None] % 360 <= north.quantiles(levels, **options)).mean(axis=0)
        assert reached == pytest.approx(levels, abs=allowed)
        inside = north.probability([345], [10], **options)
        assert inside == pytest.approx(((offsets > -15) & (offsets < 10)).mean(), abs=allowed)


def test_one_kernel_ends_where_the_headings_do(filled):
    north = filled(np.linspace(-15, 15, 3000))
    assert north.probability([16], [344], kernels=1) == 0


def test_a_heading_that_stays_a_kernel_of_its_own_keeps_every_digit(filled):
    north = filled(np.concatenate([[100.1] * 500, [359.0, 1.0] * 50, np.linspace(180, 330, 100)]))
    assert north.probability([100.1], [100.1], kernels=4) == pytest.approx(5 / 7)


# Three merged kernels put these boxes some 0.04 off, also far from north.
@pytest.mark.parametrize(("few", "margin"), [({"kernels": 1}, 0.025), ({"kernels": 3}, 0.05)])
def test_conditions_and_boxes_reach_across_north(filled, few, margin):
    wind = filled(np.column_stack([OFFSETS, SPEEDS]), [HEADING, Column("speed")])
    for speed in (9, 11):
        truth = np.median(OFFSETS[abs(SPEEDS - speed) < 0.15]) % 360
        assert wind.quantiles(0.5, given={"speed": speed}, **few) == pytest.approx(truth, abs=1.5)
    for heading in (345, 15):
        found = wind.quantiles(0.5, given={"heading": heading}, **few)
        assert found == pytest.approx(10 + from_north(heading) / 15, abs=0.1)
    for lower, upper in ((-20, -1), (1, 20), (-10, 10)):
        truth = ((lower < OFFSETS) & (upper > OFFSETS) & (SPEEDS > 9.5)).mean()
        found = wind.probability([lower % 360, 9.5], [upper % 360, None], **few)
        assert found == pytest.approx(truth, abs=margin)


@pytest.mark.parametrize("rounded", [False, True])
def test_one_kernel_a_class_tells_north_from_north_east(filled, rounded):
    headings = np.concatenate([OFFSETS, 60 + OFFSETS])
    labels = ["north"] * len(OFFSETS) + ["north-east"] * len(OFFSETS)
    compass = filled(headings.round(-1) if rounded else headings, labels=labels)
    found = compass.classify([340, 0, 25, 35, 60], kernels=1)
    assert list(found.labels) == ["north"] * 3 + ["north-east"] * 2
    assert compass.classify([30], kernels=1).posteriors[0] == pytest.approx([0.5, 0.5], abs=0.06)


@pytest.mark.parametrize(("centre", "least"), [(0, 3000), (0, 1000), (35, 200)])
def test_coarsening_joins_neighbours_across_north(filled, centre, least):
    north = filled(centre + OFFSETS, min_kernel_weight=least)
    south = filled(180 + OFFSETS, min_kernel_weight=least)
    assert np.sqrt(north.mixture(smooth=False).covariances.max()) < 15.5
    assert from_north(north.summary().mean[0] - centre) == pytest.approx(OFFSETS.mean(), abs=0.2)
    assert cdf_error(north, centre + OFFSETS) < cdf_error(south, 180 + OFFSETS, 180 - centre) + 0.02


def test_a_cluster_that_sends_one_kernel_keeps_the_headings_together(cluster):
    nodes = cluster.start_many(2, "-L", 1, "-M", 1)
    for node, part in zip(nodes, np.split(OFFSETS, 2), strict=True):
        node.define([{"name": "heading", "period": 360}])
        node.push(part)
    settled(nodes, len(OFFSETS))
    with Client(nodes[0].url) as client:
        assert cdf_error(client.stream(), OFFSETS) < 0.025
