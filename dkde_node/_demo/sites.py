"""The rows that each of the demo's nodes holds."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._model.definition import Definition
from dkde_node._simulator.data import Dataset, plain_columns
from dkde_node._simulator.files import read_rows
from dkde_node._sources.tables.options import ReadOptions

_NODES = 6


@dataclass(frozen=True)
class Sites:
    columns: tuple[str, ...] | None
    rows: dict[str, Dataset]  # by the node's name
    notes: list[str] = field(default_factory=list)

    @property
    def pooled(self) -> Dataset:
        return Dataset.pooled(list(self.rows.values()))

    def definition(self, bandwidth: object) -> Definition:
        unnamed = (column.name for column in plain_columns(self.pooled.columns))
        columns = [{"name": name} for name in self.columns or unnamed]
        try:
            return msgspec.convert({"columns": columns, "bandwidth": bandwidth}, Definition)
        except msgspec.ValidationError as error:
            raise InputError(f"these columns and --bandwidth make no stream: {error}") from None


def generated(nodes: int | None) -> Sites:
    """Servers at different loads, whose latency rises with the load: no two look alike."""
    rng = np.random.default_rng(0)
    rows = {}
    for number, typical in enumerate(np.linspace(30, 70, nodes or _NODES), 1):
        load = rng.normal(typical, 8, rng.integers(150, 450))
        latency = (12 + load**2 / 120) * rng.lognormal(0, 0.15, len(load))
        rows[f"server-{number}"] = Dataset.of(np.column_stack([latency, load]))
    return Sites(("latency_ms", "load_pct"), rows)


def from_file(path: Path, reading: ReadOptions, by: str | None, nodes: int | None) -> Sites:
    """One node for each value of `by`, or as few as `nodes`; without `by`, blocks of rows."""
    rows, names, owners, notes = read_rows(path, reading, by)
    if owners is None:
        blocks = enumerate(rows.dealt(nodes or _NODES, "blocks"), 1)
        return Sites(names, {f"part-{number}": block for number, block in blocks}, notes)
    groups = {str(owner): group for owner, group in rows.grouped(owners).items()}
    if nodes is None and len(groups) > limits.MAX_DEMO_NODES:
        raise LimitError(
            f"--by {by} has {len(groups):,} values, and the demo starts at most "
            f"{limits.MAX_DEMO_NODES} nodes; add --nodes N to deal the values among N"
        )
    if nodes is None or nodes == len(groups):
        return Sites(names, groups, notes)
    dealt = {}
    for start in range(nodes):
        share = list(groups)[start::nodes]
        name = share[0] if share else f"empty-{start + 1}"
        name += f" and {len(share) - 1} more" if share[1:] else ""
        dealt[name] = Dataset.pooled([rows[:0], *(groups[owner] for owner in share)])
    return Sites(names, dealt, notes)
