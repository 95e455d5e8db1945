"""`/metrics`, in the format and the compression that the scraper asks for."""

import asyncio
import gzip
from functools import partial

from aiohttp import web
from prometheus_client.exposition import choose_encoder, gzip_accepted

from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.web.metrics.lines import Wanted
from dkde_node._daemon.web.metrics.scrape import Encoder, Metrics
from dkde_node._daemon.web.metrics.streams import StreamSamples
from dkde_node._daemon.web.metrics.windows import WindowSamples

_GZIP_LEVEL = 2  # 6 takes over three times as long, and saves a seventh


class MetricsRoute:
    """Scrapes that overlap share their figures, and those of one form share their body too.

    So slow scrapes cannot pile up.
    """

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        settings = daemon.settings
        wanted = Wanted(_once(settings.metrics_quantiles), _once(settings.metrics_thresholds))
        self._samples = StreamSamples(wanted)
        self._windows = WindowSamples(wanted, _once(settings.metrics_windows_s))
        self._renewal: asyncio.Task[None] | None = None
        self._metrics: Metrics | None = None
        self._renderings: dict[tuple[str, bool], asyncio.Task[bytes]] = {}

    async def handle(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        compress = gzip_accepted(request.headers.get("Accept-Encoding", ""))
        form = (content_type, compress)
        if form not in self._renderings:
            self._renderings[form] = self._start_rendering(encode, compress)
        body = await asyncio.shield(self._renderings[form])
        headers = {"Content-Type": content_type, "Vary": "Accept, Accept-Encoding"}
        if compress:
            headers["Content-Encoding"] = "gzip"
        return web.Response(body=body, headers=headers)

    def _start_rendering(self, encode: Encoder, compress: bool) -> asyncio.Task[bytes]:
        metrics = self._metrics or Metrics(self._daemon, self._samples, self._windows)
        job = partial(_render, metrics, encode, compress)
        rendering = asyncio.create_task(self._daemon.scrapes.run(job))
        if self._metrics is None:
            self._metrics = metrics
            rendering.add_done_callback(self._forget)
        return rendering

    def _forget(self, _first: asyncio.Task[bytes]) -> None:
        self._metrics, self._renderings = None, {}
        if self._windows.is_renewing and (self._renewal is None or self._renewal.done()):
            self._renewal = asyncio.create_task(self._daemon.background.attempt(self._renew))

    async def _renew(self) -> None:
        """A window at a time, so that a scrape need not wait for them all."""
        while self._windows.is_renewing and not self._daemon.stopping.is_set():
            await self._daemon.scrapes.run(self._windows.renew_one)


def _once(numbers: tuple[float, ...]) -> list[float]:
    """Prometheus refuses a line that is repeated."""
    return list(dict.fromkeys(numbers))


def _render(metrics: Metrics, encode: Encoder, compress: bool) -> bytes:
    body = b"".join(metrics.pieces(encode))
    return gzip.compress(body, _GZIP_LEVEL) if compress else body
