"""The nodes that a round's result should hold, as far as this node has seen for itself.

A node that cannot keep up still gets a word in now and then. So a result that lacks it is known to
be short, where otherwise the node would pass for dead.
"""

from collections.abc import Callable, Container

_MOST_KEPT = 256


class Attendance:
    def __init__(self) -> None:
        self.stakes: dict[int, float] = {}  # of those who said that they bring rows to this round
        self.left_out: dict[int, float] = {}  # of those who said so of the last, in vain
        self._farewells: tuple[set[int], set[int]] = set(), set()  # this round's and the last's

    @property
    def gone(self) -> set[int]:
        return self._farewells[0] | self._farewells[1]

    def note(self, node: int, stake: float) -> None:
        if stake == 0 or node in self._farewells[0]:
            self.stakes.pop(node, None)
        elif len(self.stakes) < _MOST_KEPT:
            self.stakes[node] = stake

    def excuse(self, node: int) -> None:
        self.stakes.pop(node, None)
        if len(self._farewells[0]) < _MOST_KEPT:
            self._farewells[0].add(node)

    def share_missing(self, is_missing: Callable[[int, float], bool]) -> float:
        return sum(min(stake, 1) for node, stake in self.stakes.items() if is_missing(node, stake))

    def on_new_round(self, counted: Container[int] | None) -> None:
        """`counted` is the last round's roster, if this node has it."""
        stakes = {} if counted is None else self.stakes
        self.left_out = {n: min(s, 1.0) for n, s in stakes.items() if n not in (counted or ())}
        self.stakes, self._farewells = {}, (set(), self._farewells[0])
