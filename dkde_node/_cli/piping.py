"""A command at the end of a pipe, which outlasts the node's restarts and ends in good order."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from dkde_node._cli.printing import remark
from dkde_node._errors import BusyError, StorageError, UnreachableError

if TYPE_CHECKING:
    from dkde_node._sources.tables.reading import Table

_Result = TypeVar("_Result")

_PAUSE_S = 1.0
_SIGNALS = signal.SIGINT, signal.SIGTERM


class Pipe:
    def __init__(self, table: "Table", retry_s: float | None) -> None:
        """Without `retry_s`, the node is waited for as long as it takes."""
        self._table, self._is_endless = table, retry_s is None
        self._stopping = False

    def patiently(self, call: Callable[[], _Result]) -> _Result:
        """Nothing is read meanwhile, so the writer waits, and no memory is needed for its rows."""
        waited = False
        while True:
            try:
                result = call()
            except (UnreachableError, BusyError, StorageError) as error:
                if self._stopping or not self._is_endless:
                    raise
                if not waited:
                    remark(f"Note: waiting for the node, since {error}.")
                waited = True
                time.sleep(_PAUSE_S)
            else:
                if waited:
                    remark("Note: the node answers again.")
                return result

    def tell_news(self) -> None:
        """The end, when notes are usually told, may be weeks away."""
        for note in self._table.news():
            remark(note)

    @contextmanager
    def finishing_its_rows(self) -> Iterator[None]:
        """Ctrl-C or SIGTERM ends the input, and interrupts once the rows in hand are done."""

        def stop(*_: object) -> None:
            if self._stopping:
                raise KeyboardInterrupt
            self._stopping = True
            self._table.stop()

        before = {n: signal.getsignal(n) for n in _SIGNALS if signal.getsignal(n) != signal.SIG_IGN}
        for number in before:
            signal.signal(number, stop)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._stopping:
            raise KeyboardInterrupt
