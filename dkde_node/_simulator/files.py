"""A user's table as rows to simulate. Rows that a node would reject are left out and counted."""

from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dkde_node import _limits as limits
from dkde_node._density.columns.units import faults
from dkde_node._errors import InputError
from dkde_node._model.names import Label
from dkde_node._simulator.data import Dataset, plain_columns
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.reading import read_table


class FileRows(NamedTuple):
    rows: Dataset  # the usable ones
    names: tuple[str, ...] | None  # of their columns, if the file has a header
    owners: list[Label] | None  # each row's value in the column `by`
    notes: list[str]  # what the user should be told


def read_rows(path: Path, options: ReadOptions, by: str | None) -> FileRows:
    table, batch = read_table(path, replace(options, label=by) if by else options)
    owners, labels = (batch.labels, None) if by else (None, batch.labels)
    if by and options.label:
        if not options.columns:
            raise InputError("--by together with --label needs --columns too")
        labels = read_table(path, options)[1].labels
    rows = Dataset.of(batch.values, batch.weights, labels)

    usable = (rows.weights >= limits.MIN_WEIGHT) & (rows.weights <= limits.MAX_WEIGHT)
    for faulty in faults(plain_columns(rows.columns), rows.values).values():
        usable &= ~faulty
    if owners is not None:
        usable &= np.array([owner is not None for owner in owners], dtype=bool)
        owners = list(compress(owners, usable))
    if not usable.any():
        raise InputError(f"{path}: no row has a usable number in every column; check --columns")
    notes = table.notes
    if left_out := int((~usable).sum()):
        notes.append(f"{path}: left out {left_out:,} of {len(rows):,} rows as missing or unusable")
    return FileRows(rows[usable], table.columns, owners, notes)
