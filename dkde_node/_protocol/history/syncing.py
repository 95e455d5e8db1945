"""Two nodes compare their histories, and each fetches the blocks that would better its own.

Only one of them needs to call, since each note answers the last and may ask in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec

from dkde_node import _limits as limits
from dkde_node._model.marks import mark_of
from dkde_node._protocol.history.blocks import Block, Head, Loss, still_needed
from dkde_node._protocol.history.choosing import best_of
from dkde_node._protocol.history.history import Arrival
from dkde_node._protocol.history.notes import Note, Page, Want
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.history.shelf import Shelf

_MOST_HEADS = 1000
_MOST_REPORTS = 100
_MOST_DOWNLOADS = 8  # one, unless the peers are about to leave


@dataclass(slots=True)
class _Download:
    heads: list[Head]  # still to fetch; the last one first
    lapses_at: float
    parts: list[Part] = field(default_factory=list)
    edition: int = 0
    size_bytes: int = 0  # of all that it has brought, also in vain
    fetched: list[Block] = field(default_factory=list)

    @property
    def want(self) -> Want:
        return Want(self.heads[-1].mark, len(self.parts))


class Syncer:
    def __init__(self, shelf: Shelf) -> None:
        self.is_leaving = False  # so it only gives
        self._shelf = shelf
        self._downloads: dict[int, _Download] = {}  # by peer
        self._unfetched_since: float | None = None  # of the last plan, unless all of it came

    @property
    def lacks_since(self) -> float | None:
        """The time of the oldest block that it knows of and lacks."""
        if not self._downloads:
            return self._unfetched_since
        times = [own.heads[0].made_at for own in self._downloads.values() if own.heads]
        return min(times, default=self._unfetched_since)

    def on_level(self, now: float) -> None:
        """A peer holds the same. It may be another newcomer, so a download still counts."""
        self._downloads = {p: own for p, own in self._downloads.items() if now < own.lapses_at}
        self._unfetched_since = None

    def is_fetching(self, now: float) -> bool:
        return any(now < download.lapses_at for download in self._downloads.values())

    def opening(self) -> Note:
        return Note(self._marks(), opens=True)

    def answer(
        self,
        now: float,
        time: float,
        peer: int,
        note: Note,
        patience_s: float,
        is_last_chance: bool,
    ) -> Note:
        if note.reports or note.erasures or note.losses or note.callers:
            self._shelf.take(Arrival((), note.erasures, note.reports, note.losses, note.callers))
        has_room = is_last_chance and len(self._downloads) < _MOST_DOWNLOADS
        if note.heads and (has_room or not self.is_fetching(now)):
            self._plan(peer, note.heads, now, time)
        download = None if self.is_leaving else self._downloads.get(peer)
        if download and note.page and note.page.want == download.want:
            self._take(download, note.page)
        answer = Note()
        if note.want:  # a block goes with the deletions that it has undergone, lest they be lost
            answer = Note(page=self._page(note.want), erasures=self._shelf.history.erasures)
        if download and download.heads:
            download.lapses_at = now + patience_s
            answer = replace(answer, want=download.want)
        return answer if note.has is None else self._telling(answer, note)

    def _telling(self, answer: Note, asked: Note) -> Note:
        history, known = self._shelf.history, {*(asked.has or ())}
        heads = sorted((block.head for block in history.blocks), key=lambda head: -head.made_at)
        told: list[Head | Loss] = []
        room = limits.MAX_COVER_BYTES
        items: list[Head | Loss] = [*heads, *history.losses]
        for item in items:
            size_bytes = len(item.cover.packed)
            if item.mark not in known and size_bytes <= room and len(told) < _MOST_HEADS:
                told.append(item)
                room -= size_bytes
        return replace(
            answer,
            has=self._marks() if asked.opens else None,
            heads=tuple(item for item in told if isinstance(item, Head)),
            reports=tuple(r for r in history.reports if r.mark not in known)[:_MOST_REPORTS],
            losses=tuple(item for item in told if isinstance(item, Loss)),
            erasures=answer.erasures if self._erasures_mark() in known else history.erasures,
            callers=history.callers.beyond(known),
        )

    def _marks(self) -> tuple[int, ...]:
        history = self._shelf.history
        blocks, reports = (b.head.mark for b in history.blocks), (r.mark for r in history.reports)
        losses, callers = (loss.mark for loss in history.losses), history.callers.by_mark
        return self._erasures_mark(), *reports, *losses, *callers, *blocks

    def _erasures_mark(self) -> int:
        return mark_of(msgspec.msgpack.encode(sorted(self._shelf.history.erasures.items())))

    def _plan(self, peer: int, offered: Sequence[Head], now: float, time: float) -> None:
        own = [block.head for block in self._shelf.history.blocks]
        held = {head.mark for head in own}
        offered = list(filter(still_needed([*own, *offered], time), offered))
        wanted = [head for head in best_of(own, offered) if head.mark not in held]
        # The newest are asked for most, and fold soonest.
        wanted.sort(key=lambda head: head.made_at)
        others = ((p, own) for p, own in self._downloads.items() if p != peer)
        self._downloads = {p: own for p, own in others if now < own.lapses_at}
        if wanted:
            self._downloads[peer] = _Download(wanted, now)
        self._unfetched_since = wanted[0].made_at if wanted else None

    def _take(self, download: _Download, page: Page) -> None:
        block = page.block
        download.size_bytes += block.size_bytes if block else 0
        if download.size_bytes > 2 * limits.MAX_HISTORY_BYTES:
            download.heads.clear()
            return
        if download.parts and page.edition != download.edition and block is not None:
            download.parts = []
            return
        download.edition = page.edition
        download.parts += block.parts if block else ()
        is_sound = block is not None and block.head.mark == page.want.block
        if is_sound and block and block.parts and len(download.parts) < page.parts:
            return
        if is_sound and block and len(download.parts) == page.parts:
            # One that replaces others may be no better until its neighbours have come too.
            held = {own.head.mark for own in self._shelf.history.blocks}
            download.fetched = [own for own in download.fetched if own.head.mark not in held]
            download.fetched.append(replace(block, parts=tuple(download.parts)))
            self._shelf.take(Arrival(tuple(download.fetched)))
        download.heads.pop()
        download.parts = []
        if not download.heads:
            self._downloads = {p: own for p, own in self._downloads.items() if own.heads}
            self._unfetched_since = None if is_sound else self._unfetched_since

    def _page(self, want: Want) -> Page:
        block = next((b for b in self._shelf.history.blocks if b.head.mark == want.block), None)
        if block is None:
            return Page(want, None)
        parts: list[Part] = []
        room = limits.MAX_PART_BYTES
        for part in block.parts[want.first : want.first + limits.MAX_PARTS_IN_A_MESSAGE]:
            room -= max(part.size_bytes, part.unpacked_bytes // 8)
            if room < 0 and parts:
                break
            parts.append(part)
        edition = mark_of(msgspec.msgpack.encode([(p.packed.mark, p.slot) for p in block.parts]))
        return Page(want, replace(block, parts=tuple(parts)), len(block.parts), edition)
