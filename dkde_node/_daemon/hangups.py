"""SIGHUP, which never ends a node. One that comes while the node starts is acted on afterwards."""

import asyncio
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self


class Hangups:
    def __init__(self) -> None:
        self._missed = False

    def __enter__(self) -> Self:
        signal.signal(signal.SIGHUP, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    @contextmanager
    def calling(self, action: Callable[[], None]) -> Iterator[None]:
        # The loop's own `add_signal_handler` would make the signal fatal again when it closes.
        loop = asyncio.get_running_loop()
        signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(action))
        try:
            if self._missed:
                action()
            yield
        finally:
            signal.signal(signal.SIGHUP, self._note)

    def _note(self, *_: object) -> None:
        self._missed = True
