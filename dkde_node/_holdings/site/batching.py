"""Which of the waiting rows make which atoms."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.columns.units import to_kernel_space
from dkde_node._density.kernels.atoms import Atoms
from dkde_node._density.kernels.microaggregation import Places, are_enough, cells_of, light_enough
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.trading import traded
from dkde_node._holdings.site.backlog import Waiting
from dkde_node._model.columnar import coded, places_by_value
from dkde_node._model.definition import Column
from dkde_node._model.series import SeriesKey, label_of

_ATOMS_PER_KERNEL = 4  # and for each column, up to as many; more would only be merged again


class Cell(NamedTuple):
    """The rows of one atom."""

    key: SeriesKey
    rows: Places


def batched(
    rows: Waiting, slices: Places, columns: Sequence[Column], now: float, kernels: int
) -> list[Cell]:
    """`slices` numbers each row's time slice, from the oldest on."""
    masses = rows.weights * rows.counts
    squares, places = masses * rows.weights, to_kernel_space(columns, rows.values)
    most = kernels * _ATOMS_PER_KERNEL * min(len(columns), _ATOMS_PER_KERNEL)
    cells = []
    for key, group in _groups(rows, masses, squares, now):
        least, present = float(rows.leasts[group].max()), ~np.isnan(places[group[0]])
        for run in _runs(group, slices[group], masses, squares, least):
            own = places[run][:, present], masses[run], squares[run], least
            found = traded(cells_of(*own, most), *own)
            cells += [Cell(key, run[cell]) for cell in found]
    return cells


def atoms_of(cells: Sequence[Cell], rows: Waiting, columns: Sequence[Column]) -> Atoms:
    own = rows[rows_in(cells)]
    keys, masses = np.array([cell.key for cell in cells], object), own.weights * own.counts
    figures = to_kernel_space(columns, own.values), masses, masses * own.weights, own.times
    return Atoms.at_rows(keys, *figures, sizes_of(cells), columns)


def rows_in(cells: Sequence[Cell]) -> Places:
    return np.concatenate([np.empty(0, np.intp), *(cell.rows for cell in cells)])


def sizes_of(cells: Sequence[Cell]) -> Places:
    return np.array([len(cell.rows) for cell in cells], np.intp)


def alike(keys: NDArray[np.object_], values: Floats) -> Iterable[Places]:
    """The places of each series and pattern of gaps."""
    patterns = np.isnan(values) @ (1 << np.arange(values.shape[1]))
    return places_by_value(coded(keys)[1] + (patterns << 32)).values()


def _groups(rows: Waiting, masses: Floats, squares: Floats, now: float) -> list[Cell]:
    """Those of one series and pattern that are enough. Ripe rows lose tags, and then a label."""
    keys = rows.keys.copy()
    for coarser in (label_of, lambda _: None, None):
        found, is_left = [], np.ones(len(rows), bool)
        for group in alike(keys, rows.values):
            chosen = group[light_enough(masses[group], squares[group], rows.leasts[group])]
            if len(chosen):
                is_left[chosen] = False
                found.append(Cell(keys[group[0]], chosen))
        ripe = np.flatnonzero(is_left & (rows.ripe_at <= now))
        if coarser is None or not any(keys[ripe]):
            break
        keys[ripe] = list(map(coarser, keys[ripe]))
    return found


def _runs(
    group: Places, slices: Places, masses: Floats, squares: Floats, least: float
) -> Iterator[Places]:
    """A slice that has too few joins the next, and the last ones join those before."""
    if slices.min() == slices.max():
        yield group
        return
    order = slices.argsort(kind="stable")
    group, ends = group[order], np.flatnonzero(np.diff(slices[order], append=-1)) + 1
    mass, squared, cuts = masses[group], squares[group], [0]

    def is_enough(end: int) -> bool:
        return bool(are_enough(mass[cuts[-1] : end].sum(), squared[cuts[-1] : end].sum(), least))

    for end in ends[:-1].tolist():
        if is_enough(end):
            cuts.append(end)
    while len(cuts) > 1 and not is_enough(len(group)):
        cuts.pop()
    yield from np.split(group, cuts[1:])
