"""What queries have worked out, for as long as there is room. Threads may share it."""

from collections import OrderedDict
from collections.abc import Hashable, Set
from threading import Lock
from typing import Any

Key = tuple[tuple[int, ...], Hashable]  # the marks of some slices, and what was made of them


class Memory:
    def __init__(self, room_bytes: int) -> None:
        self._room_bytes = room_bytes
        self._kept: OrderedDict[Key, tuple[Any, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Key) -> Any:
        with self._lock:
            found = self._kept.get(key)
            if found is None:
                return None
            self._kept.move_to_end(key)
            return found[0]

    def put(self, key: Key, value: object, size_bytes: int) -> None:
        with self._lock:
            self._room_bytes += self._kept.pop(key, (None, 0))[1] - size_bytes
            self._kept[key] = value, size_bytes
            while self._room_bytes < 0:
                self._room_bytes += self._kept.popitem(last=False)[1][1]

    def keep_only(self, marks: Set[int]) -> None:
        """Slices fold, widen and expire, and nothing asks for the old ones again."""
        with self._lock:
            for key in [key for key in self._kept if not marks >= {*key[0]}]:
                self._room_bytes += self._kept.pop(key)[1]
