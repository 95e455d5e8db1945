"""The whole method on checked input: choose what was left open, then fit."""

from __future__ import annotations

from dataclasses import dataclass

from dkde_node._density.kernels import Floats, Kernels
from dkde_node._density.sparse.choosing import (
    SIZES,
    Ladder,
    choose_target_widths,
    choose_widths_and_size,
)
from dkde_node._density.sparse.fitting import Fitter, Method, Target
from dkde_node._density.sparse.sample import Sample

MOST_SITES = 2000  # the regression is this square at most: 32 MB


@dataclass(frozen=True, slots=True, eq=False)
class Settings:
    """None means "choose from the data"."""

    size: int | None = None
    widths: Floats | None = None  # (d,)
    target_widths: Floats | None = None  # (d,)
    method: Method = "d-optimal"


def estimate(sample: Sample, settings: Settings, constant_widths: Floats | None = None) -> Kernels:
    """Smoothed kernels whose weights sum to 1. `constant_widths` serve columns with no spread."""
    distinct = sample.distinct()
    size, widths, target_widths = settings.size, settings.widths, settings.target_widths
    if size is None or widths is None or target_widths is None:
        given = target_widths if widths is None else widths
        if given is None:
            ladder = Ladder.of(distinct, constant_widths)
        else:
            ladder = Ladder.through(given, distinct)
        if target_widths is None:
            target_widths = choose_target_widths(distinct, ladder)
        candidates = ladder.above(target_widths) if widths is None else [widths]
        # Leave-one-out selection stops by itself, so it needs only a cap.
        open_sizes = SIZES[-1:] if settings.method == "loo" else SIZES
        sizes = open_sizes if size is None else (size,)
        widths, size = choose_widths_and_size(
            distinct, target_widths, candidates, sizes, settings.method
        )
    target = Target.of(distinct, target_widths, MOST_SITES)
    return Fitter(target, widths, settings.method).fit(size)
