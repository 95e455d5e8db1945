"""Tell the client of release 0.1.0 from others, and spare it what it cannot read."""

from aiohttp import web
from msgspec.structs import replace

from dkde_node._api.shapes.operations import StreamInfo


def is_first_release(request: web.Request) -> bool:
    """Its client refuses a definition with keys that it does not know, and does not name itself.

    But it sends aiohttp's own User-Agent, and a Content-Type even with no body.
    """
    headers = request.headers
    return "Content-Type" in headers and " aiohttp/" in headers.get("User-Agent", "")


def readable(request: web.Request, stream: StreamInfo) -> StreamInfo:
    """That client refuses a bandwidth rule that it does not know."""
    is_unknown = stream.bandwidth == "adaptive" and is_first_release(request)
    return replace(stream, bandwidth="auto") if is_unknown else stream
