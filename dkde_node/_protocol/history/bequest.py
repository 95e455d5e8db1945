"""A node that leaves lets a few of its peers fetch what only its own history holds."""

from collections import deque
from typing import NamedTuple

from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.history import History
from dkde_node._protocol.history.notes import Note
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
        self._owed: list[Cover] = []  # what the asked keeper has neither shown nor fetched
        self._kept_by = 0

    @property
    def is_kept(self) -> bool:
        return self._kept_by > 0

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

    def on_step(self, history: History, time: float, heard: Note, answer: Note) -> None:
        """A keeper may stop asking before it has all, as when it is busy with another peer."""
        if heard.has is not None:
            marks, own = {*heard.has}, [block.head for block in history.blocks]
            shown = [*heard.heads, *(head for head in own if head.mark in marks)]
            held = Cover.union(head.cover for head in shown)
            self._owed = [h.cover for h in own if time < h.expires_at and not held.holds(h.cover)]
        page = answer.page
        if page and page.block and page.want.first + len(page.block.parts) == page.parts:
            self._owed = [cover for cover in self._owed if not page.block.cover.holds(cover)]

    def on_end(self, has_finished: bool) -> None:
        """Of a comparison, which may have begun before the node left."""
        keeper, self._asked = self._asked, None
        if keeper and has_finished and not self._owed:
            self._kept_by += 1
        elif keeper and keeper.tries + 1 < _MOST_TRIES:
            self._waiting.append(keeper._replace(tries=keeper.tries + 1))
