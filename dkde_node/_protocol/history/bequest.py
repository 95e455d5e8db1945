"""A node that leaves lets a few of its peers fetch what only its own history holds."""

from collections import deque
from typing import NamedTuple

from dkde_node._protocol.messages import Header

_ENOUGH_KEEPERS = 2  # so that one of them may die
_MOST_TRIES = 3  # of one peer


class Keeper(NamedTuple):
    address: str
    header: Header
    tries: int = 0


class Bequest:
    def __init__(self) -> None:
        self._waiting: deque[Keeper] = deque()
        self._asked: Keeper | None = None
        self._kept_by = 0

    @property
    def is_pending(self) -> bool:
        return bool(self._waiting) and self._kept_by < _ENOUGH_KEEPERS

    def on_answer(self, keeper: Keeper, holds_the_same: bool) -> None:
        """To a farewell."""
        if holds_the_same:
            self._kept_by += 1
        else:
            self._waiting.append(keeper)

    def next_keeper(self) -> Keeper:
        self._asked = self._waiting.popleft()
        return self._asked

    def on_end(self, has_finished: bool) -> None:
        """Of a comparison, which may have begun before the node left."""
        keeper, self._asked = self._asked, None
        if keeper and has_finished:
            self._kept_by += 1
        elif keeper and keeper.tries + 1 < _MOST_TRIES:
            self._waiting.append(keeper._replace(tries=keeper.tries + 1))
