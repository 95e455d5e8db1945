"""A site and a curious peer on the simulator, with all that the site sends through the real codec.

A stream gets so few rows that every subset of them can be listed. A kernel's mean and variance then
say which rows it holds, with no help from the code that made it.
"""

from collections import Counter, defaultdict
from dataclasses import fields, is_dataclass, replace
from itertools import combinations, pairwise
from random import Random

import msgspec
import numpy as np

from dkde_node._holdings import defining
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.site import door
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column, Definition
from dkde_node._model.offered import Offered
from dkde_node._model.series import label_of, tags_of
from dkde_node._protocol.history.packed import by_series, joined
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.messages import Fetched
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.history.process import Machine, Process

ROWS = 17
COLUMNS = Column("a"), Column("b"), Column("c")
_OFFERED = Offered(3, ["a", "b", "c"], tags=["ward"])
_PERIOD_S = 1.0
_ROUNDS = 14


class Leak(AssertionError):
    pass


class Holder(Process):
    def define(self, name, definition):
        self._store(defining.define(self._holdings, name, definition, self._around()))
        self._network.announce(self.host, self._holdings.streams[name].declaration)

    def take_rows(self, name, batch, replacing, unattended):
        was, around = self._holdings, self._around()
        stream = defining.stream_for(was, name, _OFFERED, around)
        if replacing and not stream.definition.history_s:
            stream = stream.emptied()
        intake = ingest(stream, _OFFERED, [batch], was, around, unattended=unattended)
        if intake.accepted:
            self._store(was.with_stream(intake.stream, intake.parts, around.time))

    def _keep_up(self):
        around = self._around()
        followed = self._holdings.changed(lambda stream: defining.following(stream, around))
        self._store(door.settled(followed, around))
        super()._keep_up()


class Table:
    """One stream's rows, of which every subset's mean and variance are known."""

    def __init__(self, rng, is_replaced):
        self.is_replaced, self.next_row = is_replaced, 0
        self.values = rng.normal(size=(ROWS, 3))
        self.values[rng.random(ROWS) < rng.choice([0, 0.3]), rng.integers(3)] = np.nan
        self.values[rng.random(ROWS) < rng.choice([0, 0.1]), 1] = np.nan
        self.weights = rng.lognormal(0, rng.choice([0, 0, 0.4]), ROWS)
        self.weights[rng.random(ROWS) < rng.choice([0, 0, 0.2])] = 3e3
        self.counts = rng.choice([1, 1, 1, 0.3, 2], ROWS) if rng.random() < 0.3 else np.ones(ROWS)
        self.labels = rng.choice(["x", "x", "x", "y", "z"][: rng.integers(3, 6)], ROWS).tolist()
        self.wards = rng.choice(["1", "1", "1", "2", "3"][: rng.integers(3, 6)], ROWS).tolist()
        self._subsets, self._found = {}, {}

    def batch(self, rows, times):
        labels, wards = ([own[at] for at in rows] for own in (self.labels, self.wards))
        weights, counts = self.weights[rows], self.counts[rows]
        return Batch(self.values[rows], labels, weights, {"ward": wards}, times, counts)

    def size_of(self, rows):
        masses = (self.weights * self.counts)[list(rows)]
        return masses.sum() ** 2 / (masses @ self.weights[list(rows)])

    def rows_in(self, column, mean, variance):
        if (key := (column, mean, variance)) not in self._found:
            rows, means, variances = self._subsets_in(column)
            errors = np.abs(means - mean) + np.abs(variances - variance)
            best = int(errors.argmin())
            assert errors[best] < 1e-5, "a kernel is of no set of rows"
            self._found[key] = frozenset(at for bit, at in enumerate(rows) if best + 1 >> bit & 1)
        return self._found[key]

    def _subsets_in(self, column):
        if column not in self._subsets:
            values, sums = self.values[:, column], np.zeros((1, 3))
            rows = np.flatnonzero(~np.isnan(values)).tolist()
            for at in rows:
                own = self.weights[at] * self.counts[at] * values[at] ** np.arange(3)
                sums = np.concatenate([sums, sums + own])
            means, squares = sums[1:, 1:].T / sums[1:, 0]
            self._subsets[column] = rows, means, squares - means**2
        return self._subsets[column]


class Trial:
    def __init__(self, seed):
        self._rng = rng = np.random.default_rng(seed)
        self.least, self.routes = 3 + seed % 2, Counter()
        mixing = ("gather", "gossip", "auto")[seed % 3]
        settings = ProtocolSettings(cycle_s=_PERIOD_S / 8, round_cycles=8, mixing=mixing)
        self._network = network = Network(seed, settings)
        self._site = self._start("site:1", replace(settings, min_rows=self.least), seed)
        self._peer = self._start("peer:1", settings, seed)
        if mixing == "auto":
            network.add(lambda: None, ["site:1"], is_first_release=True)
        self._tables = {f"s{at}": Table(rng, is_replaced=at < 2) for at in range(5)}
        self._kernels = defaultdict(lambda: defaultdict(set))  # their rows, by stream and round
        self._releases = defaultdict(lambda: defaultdict(dict))  # by stream, figure and round
        network.observers.append(self._record)

    def _start(self, address, settings, seed):
        machine = Machine(address, settings, commit_s=0.01)
        return Holder(machine, self._network, ["site:1"], Random(seed), lambda _: None)

    def run(self):
        for name, table in self._tables.items():
            self._rng.choice([self._site, self._peer]).define(name, self._definition(table))
        self._network.run_for(3 * _PERIOD_S)
        for turn in range(_ROUNDS):
            if turn == _ROUNDS // 2:  # a latecomer fetches the estimate and the history
                self._start("late:1", self._network.settings, turn)
            for name, table in self._tables.items():
                self._act(name, table)
            self._network.run_for(_PERIOD_S)
        self._site.leave()
        self._network.run_for(2 * _PERIOD_S)
        for name, table in self._tables.items():
            self._check_differences(name, table)
        return self

    def _definition(self, table):
        def one_of(*choices):
            return choices[self._rng.integers(len(choices))]

        return Definition(
            COLUMNS,
            tags=("ward",),
            missing="keep",
            window_s=None if table.is_replaced else one_of(None, 3.0, 8.0),
            history_s=None if table.is_replaced else one_of(None, 60.0),
            min_kernel_weight=None if table.is_replaced else one_of(None, None, None, 0.1, 5.0),
        )

    def _act(self, name, table):
        rng, site = self._rng, self._site
        if rng.random() < 0.15:
            self._peer.define(name, self._definition(table))
        if table.is_replaced:
            if rng.random() < 0.4:
                rows = np.flatnonzero(rng.random(ROWS) < rng.choice([0.5, 0.8, 0.95]))
                site.take_rows(name, table.batch(rows, None), True, False)
        elif table.next_row < ROWS:
            rows = np.arange(ROWS)[table.next_row :][: rng.choice([1, 1, 2, 7])]
            table.next_row += len(rows)
            times = site.time - rng.uniform(0, 2, len(rows)) if rng.random() < 0.5 else None
            site.take_rows(name, table.batch(rows, times), False, rng.random() < 0.3)

    def _record(self, delivery):
        message = delivery.message
        if delivery.sender is not self._site.host:
            return
        wire = 1 if delivery.receiver.is_first_release else 2
        number = (
            message.estimate.round if isinstance(message, Fetched) else message.header.clock.number
        )
        for name, summaries in summaries_in(message):
            self.routes[type(message).__name__, wire, bool(summaries)] += 1
            figures = defaultdict(frozenset)
            for key, summary in summaries.items():
                for column, rows in self._read(name, key, summary):
                    self._kernels[name][number].add(rows)
                    for figure in (("all", column), (key, column)):
                        figures[figure] |= rows
            for figure, rows in figures.items():
                self._releases[name][wire, figure][number] = rows

    def _read(self, name, key, summary):
        """Checks a series' figures, and gives the rows of each kernel, jointly or in a margin."""
        table = self._tables[name]
        parts = [("joint", [0, 1, 2], summary)] if not summary.is_blank else []
        parts += [(at, [at], own) for at, own in enumerate(summary.margins[:3]) if own]
        for which, columns, part in parts:
            kernels = part.kernels.without_blanks()
            for mean, spread in zip(kernels.means, kernels.covariances, strict=True):
                rows = table.rows_in(columns[0], mean[0], spread[0, 0])
                self._require(table.size_of(rows), f"a kernel of {name}")
                for own, wanted in ((table.labels, label_of(key)), (table.wards, _ward_of(key))):
                    assert wanted is None or {own[at] for at in rows} == {wanted}
                yield which, rows
            ends = np.concatenate([part.minimum, part.maximum])
            if np.isclose(ends[:, None, None], table.values, rtol=1e-7, atol=0).any():
                raise Leak(f"an extreme of {name} is a row's own value")

    def _check_differences(self, name, table):
        """Of two releases in a row, and of any two kernels: in those, or ever if rows stay."""
        by_round, reach = self._kernels[name], 2 if table.is_replaced else 100
        for first in list(by_round):
            near = set().union(*(by_round[first + step] for step in range(reach)))
            for rows in (list(one ^ other) for one, other in combinations(near, 2)):
                size = table.counts[rows].sum() if table.is_replaced else table.size_of(rows)
                self._require(size, f"the difference of two kernels of {name}")
        for by_round in self._releases[name].values():
            for (first, earlier), (second, later) in pairwise(sorted(by_round.items())):
                if earlier != later and (second == first + 1 or not table.is_replaced):
                    self.routes["differences"] += 1
                    self._require(table.size_of(earlier ^ later), f"a difference of {name}")

    def _require(self, size, what):
        if size < self.least - 1e-6:
            raise Leak(f"{what} stands for {size:.3g} rows")


def _ward_of(key):
    return tags_of(key).get("ward")


def summaries_in(value):
    """From every field of a message, however deep, so that no route can be forgotten."""
    if isinstance(value, SharedStream):
        yield value.name, value.summaries
    elif isinstance(value, Part):
        columns = value.stream.definition.columns
        yield value.stream.name, joined([(value.packed, "")], by_series, columns, 1024)
    else:
        for inner in _contents_of(value):
            yield from summaries_in(inner)


def _contents_of(value):
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.astuple(value)
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, SharedStreams):
        return value.all
    return value if isinstance(value, tuple | list) else ()
