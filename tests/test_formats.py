"""Whatever the model lets be built survives the wire, the disk and a snapshot."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from hypothesis import HealthCheck, event, given, reject, settings
from hypothesis import strategies as st

from dkde_node import InputError, Snapshot
from dkde_node._api.answers.subject import QueriedStream, Subject
from dkde_node._api.snapshots import v2 as snapshots
from dkde_node._daemon import clock
from dkde_node._daemon.storage.store import Store
from dkde_node._holdings.defining import define
from dkde_node._holdings.holdings import Baseline, Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column, Definition
from dkde_node._model.offered import Offered
from dkde_node._model.provenance import Provenance
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import codec
from tests.support.wire_examples import EXAMPLES

SIZING = Sizing(4, "balanced")  # so that rows merge
PROVENANCE = Provenance("cluster", 3, 1.5, True, 0.0, 2)


def mostly(usual, odd):
    return st.integers(0, 11).flatmap(lambda luck: odd if luck == 11 else usual)


# Nothing here knows the limits, but that some values lie just either side of them.
TEXTS = mostly(
    st.text(min_size=1, max_size=5),
    st.sampled_from(["", "\0", "a\0b", "\ud800", "x" * 200, "x" * 201, "\U0001f600" * 200]),
)
NUMBERS = mostly(
    st.floats(0.01, 100) | st.integers(1, 9).map(np.int64),
    st.floats() | st.sampled_from([0, -0.0, 1e100, -1e100, 1e-100, 5e-324, 1e15, 1e-15, 10**400]),
)
CELLS = mostly(st.floats(0.01, 100), st.floats() | st.sampled_from([1e100, -1e100, 5e-324, 1e15]))


def built(kind, *arguments):
    try:
        return kind(*arguments)
    except InputError:
        reject()


@st.composite
def definitions(draw):
    def maybe(values):
        return draw(values) if draw(st.integers(0, 3)) == 3 else None

    columns = []
    for _ in range(draw(mostly(st.integers(1, 2), st.sampled_from([0, 16, 17])))):
        is_odd = len(columns) < 2
        name = draw(TEXTS) if is_odd else f"c{len(columns)}"
        kinds = [("linear", maybe(NUMBERS)), ("log", None, maybe(NUMBERS))]
        kinds += [("linear", None, None, draw(NUMBERS))]
        columns.append(built(Column, name, *(draw(st.sampled_from(kinds)) if is_odd else ())))
    bandwidth = draw(st.sampled_from(["auto", "scott"]) | NUMBERS | st.tuples(NUMBERS))
    later = draw(st.lists(TEXTS, max_size=2)), maybe(NUMBERS), maybe(st.just("keep")) or "reject"
    return built(Definition, columns, bandwidth, maybe(NUMBERS), maybe(NUMBERS), *later)


@st.composite
def uploads(draw):
    definition, count = draw(definitions()), draw(st.integers(1, 12))

    def each_row(values):
        return draw(st.lists(values, min_size=count, max_size=count))

    columns = [each_row(CELLS) for _ in definition.columns[:2]]
    values = np.array(columns + [[1.0] * count] * (len(definition.columns) - len(columns))).T
    choices = st.sampled_from(draw(st.lists(TEXTS | st.none(), min_size=1, max_size=2)))
    labels = each_row(choices) if draw(st.booleans()) else None
    weights = np.array(each_row(CELLS)) if draw(st.booleans()) else None
    if definition.missing == "keep":
        values[np.array(each_row(st.booleans())), draw(st.integers(0, values.shape[1] - 1))] = (
            np.nan
        )
    counts = np.array(each_row(CELLS)) if draw(st.booleans()) else None
    tags = {name: each_row(choices) for name in definition.tags}
    return definition, built(Batch, values, labels, weights, tags, None, counts)


def exact(summaries):
    """All but the covariances, which the wire rounds, and the order, which it changes."""
    return {
        label: [
            sorted(zip(s.kernels.means.tolist(), s.kernels.weights.tolist(), strict=True)),
            s.minimum.tolist(),
            s.maximum.tolist(),
            [exact({None: margin}) for margin in s.margins if margin],
        ]
        for label, s in summaries.items()
    }


@given(uploads())
@settings(max_examples=250, suppress_health_check=list(HealthCheck))
def test_any_definition_label_and_batch_survives_the_wire_the_disk_and_a_snapshot(upload):
    definition, batch = upload
    around = Surroundings(clock.now(), SIZING, 5)
    holdings = define(Holdings(), "s", definition, around)
    offered = Offered(len(definition.columns))
    intake = ingest(holdings.streams["s"], offered, [batch], holdings, around)
    assert intake.accepted + intake.reasons.total() == len(batch)
    stream, sent = intake.stream, exact(intake.stream.shared.summaries)
    baseline = Baseline(definition, stream.shared.summaries, PROVENANCE, around.now)
    holdings = holdings.with_stream(stream, intake.parts, around.time).with_baseline("s", baseline)
    recorded = [part.packed.series for part in intake.parts]

    message = msgspec.structs.replace(EXAMPLES["fetched"], streams=SharedStreams([stream.shared]))
    header = msgspec.structs.replace(message.header, speaks=(1, 2))
    message = msgspec.structs.replace(message, header=header)
    (arrived,) = codec.decode_reply(codec.encode(message, (2,))).streams.all
    assert (arrived.definition, exact(arrived.summaries)) == (definition, sent)
    (arrived,) = codec.decode_reply(codec.encode(message, (1,))).streams.all
    plain = exact(stream.shared.plain().summaries)
    assert (arrived.definition, exact(arrived.summaries)) == (definition.plain(), plain)

    with TemporaryDirectory() as folder:
        with closing(Store(Path(folder), SIZING)) as store:
            store.save(replace(store.begin("default"), holdings=holdings), {})
        with closing(Store(Path(folder), SIZING)) as store:
            read = store.stored.holdings
        assert read.streams["s"].definition == read.baselines["s"].definition == definition
        assert exact(read.streams["s"].summaries) == exact(stream.summaries)
        assert [part.packed.series for own in read.outbox.blocks for part in own.parts] == recorded
        assert exact(read.baselines["s"].summaries) == sent

        if sent:
            event("a snapshot was taken")
            queried = QueriedStream("s", definition, stream.shared.summaries)
            Snapshot(snapshots.from_model(Subject(queried, PROVENANCE))).save(f"{folder}/s.json")
            loaded = snapshots.to_model(Snapshot.load(f"{folder}/s.json").query("snapshot")).stream
            assert definition.plain() == loaded.definition.plain()
            assert (loaded.definition.tags, exact(loaded.series)) == (definition.tags, sent)
