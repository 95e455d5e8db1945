"""What an experiment hands to `dkde reproduce`, and what it is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Cell = str | int | float | None


@dataclass(frozen=True)
class ExperimentOptions:
    random_seed: int = 0
    runs: int | None = None  # repetitions; None means the experiment's own number
    nodes: int | None = None  # likewise, for the gossip experiments
    data: tuple[Path, ...] = ()  # the files of a real data set, or their folder
    progress: Callable[[float], None] = lambda fraction: None


@dataclass(frozen=True)
class Report:
    title: str
    parameters: dict[str, Cell]
    rows: list[dict[str, Cell]]  # one table; every row has the same keys
    draw: Callable[[Figure], None]
    findings: list[str] = field(default_factory=list)  # sentences made from the measured figures
    results: dict[str, Cell] = field(default_factory=dict)  # headline figures, top-level in JSON
