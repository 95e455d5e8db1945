"""The samples of many StatsD lines, sorted into their streams.

A sender repeats the same few names and tags. So a line is parsed in full only the first time, and
after that only its value is read.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np

from dkde_node import _limits as limits
from dkde_node._model.batch import Batch, Upload
from dkde_node._model.names import Label
from dkde_node._model.offered import Offered
from dkde_node._sources.statsd import Metric, parse, single_lines

_IN_A_NUMBER = b"0123456789.eE+-"  # of these alone, `float` takes just what `parse` does
_KNOWN_BYTES = 4 * limits.MIB  # of the lines that are remembered
_BYTES_PER_LINE = 200  # that Python needs to remember one, besides its text

# The values of each label, weight and combination of tags.
_Series = dict[tuple[Label, float, tuple[str | None, ...]], list[float]]


class Samples:
    def __init__(
        self,
        label_tag: str | None,
        is_held: Callable[[str], bool],
        outcomes: Counter[str],
        tags: Sequence[str] = (),
    ) -> None:
        """Each line is counted in `outcomes`."""
        self.rows = 0
        self._label_tag, self._is_held, self._outcomes = label_tag, is_held, outcomes
        self._tags = tags
        self._streams: dict[str, _Series] = {}
        # Where a line's value goes, by what stands before and after it.
        self._known: dict[tuple[bytes, bytes], list[float]] = {}
        self._known_bytes = 0

    def take(self, lines: bytes) -> None:
        known, repeats = self._known.get, 0
        room = limits.MAX_ROWS - self.rows
        for line in lines.splitlines():
            head, _, rest = line.partition(b"|")
            name, _, text = head.rpartition(b":")
            values = known((name, rest))
            if values is not None and repeats < room and not text.strip(_IN_A_NUMBER):
                try:
                    values.append(float(text))
                except ValueError:
                    self._outcomes["malformed"] += 1
                else:
                    repeats += 1
            elif line.strip():
                outcome, rows = self._parse(line, (name, rest), room - repeats)
                self._outcomes[outcome] += 1
                room -= rows
        self._outcomes["taken"] += repeats
        self.rows = limits.MAX_ROWS - room + repeats

    def _parse(self, line: bytes, shape: tuple[bytes, bytes], room: int) -> tuple[str, int]:
        """What became of the line, and how many rows it added."""
        metric = parse(line, self._label_tag, self._tags)
        if not isinstance(metric, str):
            return self._add(metric, shape, len(line), room)
        if lines := single_lines(line):
            metrics = [parse(own, self._label_tag, self._tags) for own in lines]
            if "malformed" in metrics:
                return "malformed", 0
            if len(metrics) > room:
                return "dropped", 0
            added = [self._add(own, None, 0, room) for own in metrics if not isinstance(own, str)]
            return added[0][0] if added else "ignored", sum(rows for _, rows in added)
        return metric, 0

    def _add(
        self, metric: Metric, shape: tuple[bytes, bytes] | None, size: int, room: int
    ) -> tuple[str, int]:
        if len(metric.values) > room:
            return "dropped", 0
        series = self._streams.get(metric.stream)
        if series is None:
            # Streams that the node holds always have a place, however many other names arrive.
            if len(self._streams) >= limits.MAX_STATSD_NAMES and not self._is_held(metric.stream):
                return "dropped", 0
            series = self._streams[metric.stream] = {}
        values = series.setdefault((metric.label, metric.weight, metric.tags), [])
        values += metric.values
        if shape and len(metric.values) == 1 and self._known_bytes < _KNOWN_BYTES:
            self._known[shape] = values
            self._known_bytes += size + _BYTES_PER_LINE
        return "taken", len(metric.values)

    def rows_of(self, stream: str) -> int:
        return sum(map(len, self._streams[stream].values()))

    def uploads(self) -> dict[str, Callable[[], Upload]]:
        return {name: partial(_upload, own, self._tags) for name, own in self._streams.items()}


def _upload(series: _Series, tags: Sequence[str]) -> Upload:
    """A line without the label's tag is not at fault, so it goes in a batch without labels."""
    labelled = {key: values for key, values in series.items() if key[0] is not None}
    others = {key: values for key, values in series.items() if key[0] is None}
    return Upload(Offered(1, tags=tags), [_batch(own, tags) for own in (labelled, others) if own])


def _batch(series: _Series, tags: Sequence[str]) -> Batch:
    sizes = list(map(len, series.values()))
    values = np.fromiter(chain.from_iterable(series.values()), np.float64, sum(sizes))
    labels, weights, tag_values = zip(*series, strict=True)

    def by_row(texts: Sequence[str | None]) -> list[str | None]:
        repeated: list[str | None] = np.array(texts, dtype=object).repeat(sizes).tolist()
        return repeated

    by_tag = zip(tags, zip(*tag_values, strict=True), strict=True)
    return Batch(
        values[:, None],
        by_row(labels) if any(labels) else None,
        np.array(weights).repeat(sizes) if max(weights) > 1 else None,
        {name: by_row(own) for name, own in by_tag if any(own)},
    )
