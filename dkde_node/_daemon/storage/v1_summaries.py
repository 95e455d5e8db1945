"""Summaries and baselines as storage formats 1 and 2 spell them. They never change.

Arrays are little-endian float64, so a restarted node holds its data bit for bit.
"""

from __future__ import annotations

from typing import Literal

import msgspec
import numpy as np

from dkde_node._daemon import clock
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._holdings.holdings import Baseline
from dkde_node._model import definition_v1
from dkde_node._model.provenance import Provenance


class StoredSummary(msgspec.Struct, frozen=True):
    weights: bytes
    means: bytes
    covariances: bytes
    minimum: bytes
    maximum: bytes
    squared_weight: float

    @classmethod
    def from_model(cls, summary: Summary) -> StoredSummary:
        kernels = summary.kernels
        arrays = (
            kernels.weights,
            kernels.means,
            kernels.covariances,
            summary.minimum,
            summary.maximum,
        )
        weights, means, covariances, minimum, maximum = (
            array.astype("<f8", copy=False).tobytes() for array in arrays
        )
        return cls(weights, means, covariances, minimum, maximum, float(summary.squared_weight))

    def to_model(self) -> Summary:
        weights, means, covariances, minimum, maximum = (
            np.frombuffer(data, "<f8") for data in msgspec.structs.astuple(self)[:5]
        )
        d = len(minimum)
        kernels = Kernels(weights, means.reshape(-1, d), covariances.reshape(-1, d, d))
        return Summary(kernels, minimum, maximum, self.squared_weight)


class StoredBaseline(msgspec.Struct, frozen=True):
    definition: definition_v1.DefinitionV1
    summaries: list[tuple[str | None, StoredSummary]]
    frozen_at: float  # Unix seconds
    scope: Literal["cluster", "live", "local", "baseline"]
    round: int | None
    age_s: float | None
    converged: bool
    imbalance: float
    nodes: int

    @classmethod
    def from_model(cls, baseline: Baseline) -> StoredBaseline:
        return cls(
            definition_v1.from_model(baseline.definition),
            [(label, StoredSummary.from_model(s)) for label, s in baseline.summaries.items()],
            baseline.frozen_at + clock.wall_offset_s(),
            **baseline.provenance.fields(),
        )

    def to_model(self) -> Baseline:
        return Baseline(
            definition_v1.to_model(self.definition),
            {label: stored.to_model() for label, stored in self.summaries},
            Provenance.of(self),
            min(self.frozen_at - clock.wall_offset_s(), clock.now()),
        )
