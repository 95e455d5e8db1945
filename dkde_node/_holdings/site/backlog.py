"""What a site keeps of a stream beside its slices. None of it ever leaves the node."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._density.kernels.atoms import Atoms
from dkde_node._density.kernels.sets import Floats
from dkde_node._model.columnar import Columnar, coded
from dkde_node._model.definition import Column
from dkde_node._model.marks import mark_of
from dkde_node._model.series import to_bytes

Digests = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Waiting(Columnar):
    """Rows that are in no atom yet, with the terms under which each was taken."""

    keys: NDArray[np.object_]  # of their own series
    values: Floats  # (n, d), in the columns' own units; NaN for a gap
    weights: Floats
    counts: Floats
    times: Floats  # Unix seconds
    ripe_at: Floats  # from then on a row may go without its tags and its label
    keep_s: Floats
    floors: Floats  # the `min_kernel_weight`
    leasts: Floats  # the `--min-rows`

    def digests(self) -> Digests:
        """Of all but their times and terms."""
        keys, codes = coded(self.keys)
        found = np.array([mark_of(to_bytes(key)) for key in keys], np.uint64)[codes]
        for values in (*self.values.T, self.weights, self.counts):
            found = _mixed(found ^ np.where(np.isnan(values), np.inf, values + 0).view(np.uint64))
        return found


def _mixed(bits: Digests) -> Digests:
    """SplitMix64's last step."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@dataclass(frozen=True, eq=False)
class Members(Columnar):
    """Rows that have left in an atom."""

    digests: Digests
    weights: Floats
    counts: Floats


@dataclass(frozen=True, eq=False)
class Release:
    """Some atoms, and the rows that went into them, so that a replacement can be compared."""

    atoms: Atoms
    sizes: NDArray[np.intp]  # each atom holds the next so many of the members
    members: Members

    def plus(self, *later: Release) -> Release:
        return Release(
            self.atoms.plus(*(one.atoms for one in later)),
            np.concatenate([one.sizes for one in (self, *later)]),
            self.members.plus(*(one.members for one in later)),
        )

    def taken(self, chosen: NDArray[np.bool_]) -> Release:
        members = self.members[chosen.repeat(self.sizes)]
        return Release(self.atoms[chosen], self.sizes[chosen], members)


@dataclass(frozen=True, eq=False)
class Backlog:
    """Of the rows that came by `--load`, or else of all the others."""

    columns: tuple[Column, ...]
    min_rows: int  # under which the releases were made
    waiting: Waiting | None = None
    releases: tuple[Release, ...] = ()  # the oldest and largest first
    has_forgotten: bool = False  # some releases, which were past the limit
    is_replaced: bool = False  # its slices have gone, and the next rows take their place
    has_met_its_own: bool = False  # rows that it had released were loaded again
    checked_at: float = -math.inf  # when the waiting rows were last tried
    # For the site to be told:
    pooled: float = 0.0  # rows that went without their label or their tags
    expired: float = 0.0  # rows that grew too old as they waited
    lingering: float = 0.0  # rows that were replaced, and still count

    @cached_property
    def count(self) -> float:
        """Of the rows that wait."""
        return float(self.waiting.counts.sum()) if self.waiting else 0.0

    @staticmethod
    def to_replace(gone: Sequence[Backlog]) -> Backlog:
        """With no more than what these remember of their releases."""
        return Backlog(
            gone[0].columns,
            min(one.min_rows for one in gone),
            releases=tuple(release for one in gone for release in one.releases),
            has_forgotten=any(one.has_forgotten for one in gone),
            is_replaced=True,
        )

    def under(self, keep_s: float, floor: float) -> Backlog:
        """With the terms of a new definition on this node."""
        if not (rows := self.waiting):
            return self
        keep, floors = np.full(len(rows), keep_s), np.full(len(rows), floor)
        return replace(
            self, waiting=replace(rows, keep_s=keep, floors=floors), checked_at=-math.inf
        )

    def remembering(self, new: Release, since: float) -> Backlog:
        """Like sizes merge, so that few are stored. Past the limit, the atoms before `since` go.

        They stay until then, or a peer could make the site forget them by shortening its window.
        """
        kept = list(self.releases)
        while kept and len(kept[-1].members) < 2 * len(new.members):
            new = kept.pop().plus(new)
        kept.append(new)
        if _are_too_many(kept):
            kept = [own for one in kept if (own := one.taken(one.atoms.times > since)).atoms]
        if _are_too_many(kept):
            return replace(self, releases=(), has_forgotten=True)
        return replace(self, releases=tuple(kept))


def _are_too_many(releases: Sequence[Release]) -> bool:
    return sum(len(one.members) for one in releases) > limits.MAX_SITE_ROWS
