"""Work that nobody waits for. Its failures are logged and shown, and never stop the next turn."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable

from dkde_node._daemon import clock
from dkde_node._errors import DkdeError

_log = logging.getLogger(__name__)

_SHOWN_S = 600


class Background:
    def __init__(self) -> None:
        self._last_failure = -math.inf, ""

    @property
    def fault(self) -> str | None:
        at, text = self._last_failure
        return text if clock.now() < at + _SHOWN_S else None

    def failed(self, work: str, error: BaseException) -> None:
        _log.error("%s failed", work, exc_info=error)
        kind = type(error).__name__
        self._last_failure = clock.now(), f"{work} hit a bug ({kind}); the log has the trace"

    async def attempt(self, chore: Callable[[], Awaitable[None]]) -> None:
        try:
            await chore()
        except DkdeError as error:  # a full disk or queue: the node's warnings tell of it
            _log.debug("put off: %s", error)
        except Exception as error:
            self.failed("a background task", error)

    async def repeat(self, chore: Callable[[], Awaitable[None]], every_s: float) -> None:
        while True:
            await asyncio.sleep(every_s)
            await self.attempt(chore)
