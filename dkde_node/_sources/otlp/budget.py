"""How much more of a request may be read."""

from collections.abc import Sequence
from typing import TypeVar

from dkde_node import _limits as limits
from dkde_node._errors import LimitError

_Items = TypeVar("_Items", bound=Sequence[object])


class Allowance:
    def __init__(self, most: int, what: str) -> None:
        self._left = self._most = most
        self._what = what

    def __call__(self, items: _Items) -> _Items:
        self._left -= len(items)
        if self._left < 0:
            raise LimitError(
                f"a request holds at most {self._most:,} {self._what}; send smaller batches"
            )
        return items


class Budget:
    def __init__(self) -> None:
        self.points = Allowance(limits.MAX_ROWS, "points or spans")
        self.groups = Allowance(limits.MAX_ROWS, "resources, scopes and metrics")
        self.histograms = Allowance(limits.MAX_OTLP_HISTOGRAMS, "histogram points")
        self.attributes = Allowance(limits.MAX_OTLP_ATTRIBUTES, "attributes")
        self.buckets = Allowance(limits.MAX_OTLP_BUCKETS, "buckets")
