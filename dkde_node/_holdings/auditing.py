"""`dkde audit`. What would be sent is packed for the wire and unpacked again, as a peer would."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from dkde_node import _limits as limits
from dkde_node._api.shapes.audit import Audit, HeldBack, Sent
from dkde_node._api.snapshots.v2 import series_of
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.remarks import remarks_on, site_warnings
from dkde_node._holdings.site.batching import alike
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.series import label_of, tags_of
from dkde_node._protocol.history.blocks import Block
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream
from dkde_node._protocol.wire.v2_kernels import kernels_in, unpack_series
from dkde_node._protocol.wire.v2_streams import as_received


def audit(holdings: Holdings, settings: ProtocolSettings, node: int) -> Audit:
    """A message may merge kernels further, and gossip halves their weights."""
    brought = _brought(holdings, settings)
    batches = holdings.outbox.closed().sealed
    own, shared = _newest_first(batches), _newest_first(holdings.history.blocks)
    room = limits.MAX_AUDIT_KERNEL_BYTES - np.cumsum([p.unpacked_bytes for p in (*own, *shared)])
    slices = list(map(_slice, (*own, *shared), (room >= 0).tolist()))
    streams = holdings.streams.values()
    warnings = [
        *(text for stream in streams for text in remarks_on(stream, with_waiting=False)),
        *(text for name, _, text in site_warnings(holdings) if not name),
    ]
    if not settings.min_rows:
        warnings.insert(0, _on_openness(stream.shared for stream in streams))
    if (room < 0).any():
        warnings.append(f"the kernels of {(room < 0).sum():,} older time slices are not listed")
    return Audit(
        settings.min_rows,
        [Sent(s.name, s.definition, s.count, series_of(s.summaries)) for s in brought],
        slices[: len(own)],
        slices[len(own) :],
        [report for report in holdings.history.reports if report.node == node],
        [*(held for stream in streams for held in _held_back(stream)), *_set_aside(holdings)],
        warnings,
    )


def _brought(holdings: Holdings, settings: ProtocolSettings) -> Collection[SharedStream]:
    """A gateway takes no part in rounds. It names its streams, and its rows go in batches."""
    if holdings.dispatches is not None:
        return [stream.declaration for stream in holdings.streams.values() if not stream.is_secret]
    return as_received(settings.fetchable(holdings.with_windows(holdings.shared()))).all


def _newest_first(blocks: Iterable[Block]) -> list[Part]:
    return sorted((p for block in blocks for p in block.parts), key=lambda part: -part.slot.end)


def _slice(part: Part, in_full: bool) -> Sent:
    stream, packed, series = part.stream, part.packed.series, None
    if in_full:
        series = series_of(unpack_series(packed, stream.definition.columns, kernels_in(packed)))
    span = part.slot.start, part.slot.end
    return Sent(stream.name, stream.definition, part.packed.count, series, *span)


def _on_openness(streams: Iterable[SharedStream]) -> str:
    spreads = (stream.summaries.complete().kernels.covariances for stream in streams)
    exact = sum(int((~own.any(axis=(1, 2))).sum()) for own in spreads)
    return (
        f"this node has no --min-rows: {exact:,} of its kernels are exact rows, and the difference "
        "of two rounds can give away any row"
    )


def _held_back(stream: LocalStream) -> Iterator[HeldBack]:
    names = np.array(stream.definition.names)
    for rows in (backlog.waiting for backlog in stream.backlogs.values() if backlog.waiting):
        for group in alike(rows.keys, rows.values):
            own = rows[group]
            count, key = float(own.counts.sum()), own.keys[0]
            gaps = names[np.isnan(own.values[0])].tolist()
            yield HeldBack(stream.name, "waiting", count, label_of(key), {**tags_of(key)}, gaps)
    if stream.floor and (light := stream.count - stream.shared.count) > 1e-9 * stream.count:
        yield HeldBack(stream.name, "min_kernel_weight", light)


def _set_aside(holdings: Holdings) -> Iterator[HeldBack]:
    """A row may be both in a window and in the history, so the larger of the two counts."""
    counts = sum((one.block.counts for one in holdings.withheld), Counter[str]())
    counts |= Counter({name: own.unproven_count for name, own in holdings.streams.items()})
    return (HeldBack(name, "earlier", count) for name, count in counts.items())
