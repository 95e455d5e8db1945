"""Rows that take the place of rows that have left, so that no difference gives a few away.

Cutting much the same rows into atoms a second time would: two atoms might differ by one row. So an
atom whose rows are all still there stays as it is, and new rows make atoms of their own. Atoms that
have lost rows go together, as soon as they have lost enough, and what is left of them becomes one.
Until then they stay too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.microaggregation import Places, are_enough
from dkde_node._density.kernels.sets import Floats
from dkde_node._holdings.site.backlog import Digests, Release, Waiting
from dkde_node._holdings.site.batching import Cell, alike


class Comparison(NamedTuple):
    cells: list[Cell]  # of the rows that have left before
    kept: Release  # the atoms that stay although they have lost rows
    lingering: float  # how many those have lost
    is_new: NDArray[np.bool_]  # for each row


def compared(earlier: Release, rows: Waiting, least: int) -> Comparison:
    atoms, members, sizes = earlier.atoms, earlier.members, earlier.sizes
    twins, starts = _twins(members.digests, rows.digests()), sizes.cumsum() - sizes
    masses = members.weights * members.counts
    figures = np.column_stack([members.counts, masses, masses * members.weights])
    left, lost = (
        np.add.reduceat(figures * own[:, None], starts) for own in (twins >= 0, twins < 0)
    )
    # The rest of an atom that has lost most is as good as new: any atom that it joins differs from
    # the old one by more rows than it holds itself. Weights would undo that.
    is_plain = np.logical_and.reduceat(members.weights == 1, starts)
    is_gone = (left[:, 0] == 0) | (is_plain & (lost[:, 0] >= left[:, 0]))
    stays = (lost[:, 0] > 0) & ~is_gone
    sets = [[at] for at in np.flatnonzero(lost[:, 0] == 0).tolist()]
    broken = np.flatnonzero(stays)
    for group in alike(atoms.keys[broken], atoms.means[broken]):
        own = broken[group]
        own = own[np.lexsort((*atoms.means[own].T[::-1], atoms.times[own]))]
        for together in _enough_together(own, left, lost, least):
            stays[together] = False
            sets.append(together)
    by_atom = [own[own >= 0] for own in np.split(twins, starts[1:])]
    cells = [Cell(atoms.keys[own[0]], np.concatenate([by_atom[at] for at in own])) for own in sets]
    is_new = np.ones(len(rows), bool)
    is_new[twins[(twins >= 0) & ~is_gone.repeat(sizes)]] = False
    return Comparison(cells, earlier.taken(stays), float(lost[stays, 0].sum()), is_new)


def _twins(old: Digests, new: Digests) -> Places:
    """For each old row its place among the new ones, or −1. Equal rows pair off in turn."""
    old_order, new_order = old.argsort(kind="stable"), new.argsort(kind="stable")
    old, new = old[old_order], new[new_order]
    at = new.searchsorted(old) + np.arange(len(old)) - old.searchsorted(old)
    is_found = at < new.searchsorted(old, "right")
    twins = np.full(len(old), -1)
    twins[old_order[is_found]] = new_order[at[is_found]]
    return twins


def _enough_together(atoms: Places, left: Floats, lost: Floats, least: int) -> Iterator[list[int]]:
    """Runs of them, each with enough rows both gone and left. The last few may be in none."""

    def is_enough(own: list[int]) -> bool:
        sides = left[own].sum(axis=0), lost[own].sum(axis=0)
        is_far = np.minimum(left[own, 0], lost[own, 0]).sum() >= least
        return bool(is_far and all(are_enough(side[1], side[2], least) for side in sides))

    last: list[int] = []
    run: list[int] = []
    for at in atoms.tolist():
        if is_enough(run := [*run, at]):
            yield from [last] if last else []
            last, run = run, []
    if last:
        yield [*last, *run] if is_enough([*last, *run]) else last
